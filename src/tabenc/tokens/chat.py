"""A tokenizer's chat template, which Transformers renders once, in its sandbox."""

from contextlib import suppress
from datetime import date
from functools import cache
from string import ascii_letters
from typing import Any

from tabenc.config.run import WORDS
from tabenc.core.errors import TabencError
from tabenc.core.files import read_json
from tabenc.core.hub import CHAT_TEMPLATE, TOKENIZER, TOKENIZER_CONFIG, cached, locate

TURN = "tabenc-turn"
TODAY = date(2025, 1, 1)  # some templates write the date, and a result must not depend on it


@cache
def split_chat_template(name: str) -> tuple[str, str]:
    """The text before the user's only message, and from its end to the start of the answer."""
    template = None
    if name != WORDS:
        from transformers import AutoTokenizer

        # Older tokenizers keep the template in their config, and have no file for it. Once that
        # config is cached, the Hub is not asked again for such a file.
        known = cached(name, TOKENIZER_CONFIG)
        config = read_json(locate(name, TOKENIZER_CONFIG))
        if not (known and config.get("chat_template")):
            with suppress(TabencError):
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
            chat_template=_fixed_date_function() + tokenizer.get_chat_template(),
            tokenize=False,
            add_generation_prompt=True,
            enable_thinking=False,
        )
    except Exception as error:  # a template may raise anything
        raise TabencError(f"the chat template of {name} fails: {error}") from None
    before, *after = text.split(TURN)
    if len(after) != 1 or not after[0]:
        raise TabencError(
            f"the chat template of {name} must write a message once, and then cue the answer"
        )
    return before, after[0]


def _fixed_date_function() -> str:
    """A line of Jinja that defines `strftime_now` to write `TODAY`.

    Transformers lets a template be given no function, so this one is part of the template's text.
    """
    codes = (f"%{flag}{letter}" for flag in ("", "-") for letter in ascii_letters)
    written = {code: TODAY.strftime(code) for code in codes}
    return (
        "{% macro strftime_now(format) %}{% set found = namespace(text=format) %}"
        f"{{% for code, value in {written!r}.items() %}}"
        "{% set found.text = found.text.replace(code, value) %}{% endfor %}"
        "{{ found.text }}{% endmacro %}\n"
    )
