"""The prompt of a decoder-only model: all that it reads beside the table."""

import re
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import cast

import tokenizers

from tabenc.config.run import WORDS, Model, Prompt
from tabenc.core.errors import TabencError
from tabenc.core.files import read_json
from tabenc.core.hub import CONFIG, TOKENIZER_CONFIG, cached, locate
from tabenc.tokens.chat import split_chat_template
from tabenc.tokens.sequence import Around
from tabenc.tokens.tokenizer import Tokenizer, special_tokens
from tabenc.tokens.words import NO_WORD, Words

PLAIN = "Question: {question}\nTable:\n{table}\nAnswer:"
IN_CHAT = (
    "Answer the question from the table. Give only the answer, with | between several values.\n"
    "Question: {question}\nTable:\n{table}"
)


@dataclass(frozen=True)
class Frame:
    """The text that a backbone's own files put around a prompt, such as its chat template.

    Only this text may contain special tokens.
    """

    before: str
    after: str
    ends: tuple[int, ...]  # the tokens that end an answer. Training teaches the first

    @classmethod
    def of(cls, settings: Model, backend: tokenizers.Tokenizer) -> "Frame":
        if settings.prompt.chat:
            return cls(*split_chat_template(settings.tokenizer_name), _ends(settings, backend))
        special = special_tokens(backend)
        leading = takewhile(special.__contains__, backend.encode("a").ids)
        return cls("".join(special[token] for token in leading), "", _ends(settings, backend))

    def around_table(
        self, tokenizer: Tokenizer, prompt: Prompt, question: str, with_words: bool = False
    ) -> Around:
        question = question.strip().lower() if tokenizer.lowercase else question.strip()
        text = prompt.text or (IN_CHAT if prompt.chat else PLAIN)
        head, tail = (half.replace("{question}", question) for half in text.split("{table}"))
        before, after = _split(tokenizer, self.before), _split(tokenizer, self.after)
        before[-1], after[0] = before[-1] + head, tail + after[0]
        words = (_words(tokenizer, before), _words(tokenizer, after)) if with_words else None
        return Around(_ids(tokenizer, before), _ids(tokenizer, after), words)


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
    """The tokenizer's end token, and those of the backbone's config."""
    name = settings.tokenizer_name
    if name == WORDS:
        return (Tokenizer(backend).eos,)
    path = (cached if Path(name).is_dir() else locate)(name, TOKENIZER_CONFIG)
    named = read_json(path).get("eos_token") if path else None
    named = named["content"] if isinstance(named, dict) else named
    listed = read_json(locate(settings.backbone, CONFIG)).get("eos_token_id")
    ends = [
        named and backend.token_to_id(named),
        *(listed if isinstance(listed, list) else [listed]),
    ]
    special = special_tokens(backend)
    if not (ends := [token for token in dict.fromkeys(ends) if token in special]):
        raise TabencError(
            f"{name} names no special token that ends a text; set eos_token in its "
            f"{TOKENIZER_CONFIG}"
        )
    return tuple(ends)
