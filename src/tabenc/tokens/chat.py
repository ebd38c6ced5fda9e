"""A tokenizer's chat template, which Transformers renders once, in its sandbox."""

from contextlib import suppress
from datetime import date
from functools import cache
from typing import Any

from tabenc.config.run import WORDS
from tabenc.core.errors import TabencError
from tabenc.core.hub import CHAT_TEMPLATE, TOKENIZER, TOKENIZER_CONFIG, locate

TURN = "tabenc-turn"
TODAY = date(2025, 1, 1)  # some templates write the date, and a result must not depend on it


@cache
def around_a_turn(name: str) -> tuple[str, str]:
    """The text before the user's only message, and from its end to the start of the answer."""
    template = None
    if name != WORDS:
        from transformers import AutoTokenizer

        locate(name, TOKENIZER_CONFIG)
        with suppress(TabencError):  # older tokenizers keep it in their config
            locate(name, CHAT_TEMPLATE)
        folder = locate(name, TOKENIZER).parent
        tokenizer: Any = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
        template = tokenizer.chat_template
    if not template:
        raise TabencError(
            f"{name} has no chat template; use an instruction-tuned model, or turn "
            "model.prompt.chat off"
        )
    try:
        text = tokenizer.apply_chat_template(
            [{"role": "user", "content": TURN}],
            tokenize=False,
            add_generation_prompt=True,
            enable_thinking=False,
            strftime_now=TODAY.strftime,
        )
    except Exception as error:  # a template may raise anything
        raise TabencError(f"the chat template of {name} fails: {error}") from None
    before, *after = text.split(TURN)
    if len(after) != 1 or not after[0]:
        raise TabencError(
            f"the chat template of {name} must write a message once, and then cue the answer"
        )
    return before, after[0]
