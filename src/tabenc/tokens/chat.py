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


def has_chat_template(name: str) -> bool:
    if name == WORDS:
        return False
    # Older tokenizers keep the template in their config, and have no file for it. Once that config
    # is cached, the Hub is not asked again for such a file.
    known = cached(name, TOKENIZER_CONFIG)
    in_config = read_json(locate(name, TOKENIZER_CONFIG)).get("chat_template")
    if not (known and in_config):
        with suppress(TabencError):
            locate(name, CHAT_TEMPLATE)
    return bool(in_config or cached(name, CHAT_TEMPLATE))


@cache
def split_chat_template(name: str, shots: int = 0, thinking: bool = False) -> list[str]:
    """The texts before, between and after the messages, up to the start of the answer.

    The user and the model have `shots` turns each before the user's last.
    """
    if not has_chat_template(name):
        raise TabencError(
            f"{name} has no chat template; use an instruction-tuned model, or turn "
            "model.prompt.chat off"
        )
    from transformers import AutoTokenizer

    folder = locate(name, TOKENIZER).parent
    tokenizer: Any = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
    roles = ["user", "assistant"] * shots + ["user"]
    try:
        text = tokenizer.apply_chat_template(
            [{"role": role, "content": TURN} for role in roles],
            chat_template=_fixed_date_function() + tokenizer.get_chat_template(),
            tokenize=False,
            add_generation_prompt=True,
            enable_thinking=thinking,
        )
    except Exception as error:  # a template may raise anything
        raise TabencError(f"the chat template of {name} fails: {error}") from None
    pieces = text.split(TURN)
    if len(pieces) != len(roles) + 1 or not pieces[-1]:
        raise TabencError(
            f"the chat template of {name} must write a message once, and then cue the answer"
        )
    return pieces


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
