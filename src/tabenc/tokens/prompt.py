"""The prompt of a language model as tokens: all that it reads beside the table."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, takewhile
from pathlib import Path
from typing import Any, cast

import tokenizers

from tabenc.config.run import WORDS, Model
from tabenc.core.errors import TabencError
from tabenc.core.files import read_json
from tabenc.core.hub import CONFIG, GENERATION_CONFIG, TOKENIZER_CONFIG, cached, locate
from tabenc.core.table import Example
from tabenc.tokens.chat import split_chat_template
from tabenc.tokens.prompt_text import Shot, around_table
from tabenc.tokens.sequence import Around, OneText
from tabenc.tokens.tokenizer import Tokenizer, special_tokens
from tabenc.tokens.words import NO_WORD, Words


@dataclass(frozen=True)
class Frame:
    """What a model reads around every prompt: its chat template, and any solved examples.

    Only `before`, `between` and `after`, which come from the backbone's own files, may contain
    special tokens.
    """

    before: str
    after: str
    ends: Sequence[int]  # the tokens that end an answer. Training teaches the first
    shots: Sequence[Shot] = ()
    between: Sequence[str] = ()  # what follows each prompt and each reply of the shots
    columns: Sequence[str] = ()  # those of the examples that the prompt is filled from
    as_one_text: bool = False  # tokenised whole, as the stock tokenizer would, and not line by line
    decoder_only: bool = True

    @classmethod
    def of(
        cls,
        settings: Model,
        backend: tokenizers.Tokenizer,
        shots: Sequence[Shot],
        decoder_only: bool,
        zero_shot: bool,
    ) -> "Frame":
        prompt = settings.prompt
        if prompt.chat:
            pieces = split_chat_template(settings.tokenizer_name, len(shots), prompt.reasoning)
            before, *between, after = pieces
        else:
            special, ids = special_tokens(backend), backend.encode("a").ids
            before = "".join(map(special.__getitem__, takewhile(special.__contains__, ids)))
            after = "" if decoder_only else special.get(ids[-1], "")
            between = [x for text, _ in shots for x in (" " * (not text[-1].isspace()), "\n\n")]
        ends = _ends(settings, backend) if decoder_only else (Tokenizer(backend).eos,)
        whole = zero_shot or not decoder_only
        return cls(before, after, ends, shots, between, prompt.columns, whole, decoder_only)

    def around_table(
        self, tokenizer: Tokenizer, settings: Model, example: Example, with_words: bool = False
    ) -> Around:
        head, tail = around_table(settings, example, self.columns)
        messages = [*chain.from_iterable(self.shots), head]
        before = [""]
        for own, message in zip([self.before, *self.between], messages, strict=True):
            first, *rest = _split(tokenizer, own)
            before = [*before[:-1], before[-1] + first, *rest]
            before[-1] += message
        after = _split(tokenizer, self.after)
        after[0] = tail + after[0]
        words = (_words(tokenizer, before), _words(tokenizer, after)) if with_words else None
        one_text = None
        if self.as_one_text and not any(map(tokenizer.spells_special, [*messages, tail])):
            one_text = OneText("".join(before), "".join(after), has_special_tokens=True)
            if not settings.prompt.chat:  # the tokenizer adds them, and perhaps a space as well
                plain = one_text.before.removeprefix(self.before), tail
                one_text = OneText(*plain, has_special_tokens=False)
        return Around(_ids(tokenizer, before), _ids(tokenizer, after), words, one_text)


def _split(tokenizer: Tokenizer, text: str) -> list[str]:
    """Plain text, a special token, plain text, and so on."""
    spelt = sorted((one for one in tokenizer.special.values() if one in text), key=len)
    return re.split(f"({'|'.join(map(re.escape, spelt[::-1]))})", text) if spelt else [text]


def _ids(tokenizer: Tokenizer, parts: list[str]) -> list[int]:
    ids = []
    for number, part in enumerate(parts):
        if number % 2:
            ids.append(cast(int, tokenizer.backend.token_to_id(part)))
        else:
            ids += (token for token, _, _ in tokenizer.as_written(part))
    return ids


def _words(tokenizer: Tokenizer, parts: list[str]) -> Words:
    words = (NO_WORD if n % 2 else tokenizer.words_as_written(part) for n, part in enumerate(parts))
    return sum(words, ())


def _ends(settings: Model, backend: tokenizers.Tokenizer) -> tuple[int, ...]:
    """The tokenizer's end token, and those of the backbone's two configs."""
    name = settings.tokenizer_name
    if name == WORDS:
        return (Tokenizer(backend).eos,)
    path = (cached if Path(name).is_dir() else locate)(name, TOKENIZER_CONFIG)
    named = read_json(path).get("eos_token") if path else None
    named = named["content"] if isinstance(named, dict) else named
    ends: list[Any] = [named and backend.token_to_id(named)]
    configs = [locate(settings.backbone, CONFIG)]
    with suppress(TabencError):  # a model need not have one
        configs.append(locate(settings.backbone, GENERATION_CONFIG))
    for listed in (read_json(config).get("eos_token_id") for config in configs):
        ends += listed if isinstance(listed, list) else [listed]
    special = special_tokens(backend)
    if not (ends := [token for token in dict.fromkeys(ends) if token in special]):
        raise TabencError(
            f"{name} names no special token that ends a text; set eos_token in its "
            f"{TOKENIZER_CONFIG}"
        )
    return tuple(ends)
