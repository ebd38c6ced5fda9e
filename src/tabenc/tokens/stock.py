"""The settings of a model that is not trained, as far as its own files decide them."""

from typing import Any

from tabenc.config.run import Model
from tabenc.core.files import read_json
from tabenc.core.hub import CONFIG, locate
from tabenc.tokens.chat import has_chat_template
from tabenc.tokens.prompt_text import for_zero_shot

T5_CONTEXT = 512  # what it was trained on; its config need not say so


def as_stock(settings: Model, decoder_only: bool) -> Model:
    """The settings, with the model's chat template if it has one, and within its context.

    A reply may take up to half of the context.
    """
    config, chat = read_json(locate(settings.backbone, CONFIG)), settings.prompt.chat
    if chat is None:
        chat = decoder_only and has_chat_template(settings.tokenizer_name)
    context = _context(config)
    reply = min(settings.max_answer_tokens, context // 2)
    changes = {
        "prompt": for_zero_shot(settings.prompt, chat, chat or not decoder_only),
        "prefix": settings.prefix if decoder_only else "bidirectional",
        "max_tokens": min(settings.max_tokens, context - reply * decoder_only),
        "max_answer_tokens": reply,
    }
    return settings.model_copy(update=changes)


def _context(config: dict[str, Any]) -> int:
    """The most tokens that the model can attend to."""
    positions = config.get("max_position_embeddings") or config.get("n_positions") or T5_CONTEXT
    window = config.get("use_sliding_window", True) and config.get("sliding_window")
    return min(positions, window or positions)
