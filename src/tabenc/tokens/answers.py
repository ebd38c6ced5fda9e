"""A list of answers as target text, and back without loss.

Answers are joined by ` | `. A bar inside an answer is doubled. An empty answer is written `""`,
and so an answer made only of quotes gets two more.
"""

import re

from tabenc.tokens.tokenizer import Tokenizer

_SEPARATOR = re.compile(r"(?<!\S)\|(?!\S)")


def to_text(answers: list[str]) -> str:
    return " | ".join(map(_escaped, answers))


def _escaped(answer: str) -> str:
    answer = answer.strip().replace("|", "||")
    return answer if answer.strip('"') else answer + '""'


def from_text(text: str) -> list[str]:
    parts = [part.strip().replace("||", "|") for part in _SEPARATOR.split(text)]
    if parts == [""]:
        return []
    return [part if part.strip('"') else part.removesuffix('""') for part in parts]


def target_ids(tokenizer: Tokenizer, answers: list[str]) -> list[int]:
    """What the decoder should produce. BART was pretrained to begin with <s>."""
    ids = [] if tokenizer.bos is None else [tokenizer.bos]
    for number, answer in enumerate(answers):
        ids += tokenizer.ids("|") if number else ()
        ids += tokenizer.ids(_escaped(answer))
    return [*ids, tokenizer.eos]
