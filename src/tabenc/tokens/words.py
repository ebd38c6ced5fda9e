"""The word that each token lies in, and that word's value if it is a number.

Words are found in the text, so they are the same under any tokenizer. Both are given as floats, and
NaN stands for none, since it is neither equal to anything, nor less, nor greater.
"""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from functools import lru_cache
from hashlib import blake2b

import regex  # in which, unlike in `re`, a combining mark is part of a word

# A dash is a minus sign only where it follows no word, so that 2005-06 holds no negative number.
NUMBER = (
    r"(?:(?<![\w)\]])[-−])?(?:[0-9]{1,3}(?:,[0-9]{3})+(?![0-9])|[0-9]+)(?:\.[0-9]+)?(?!\w)"
    r"|(?<![\w.])\.[0-9]+(?!\w)"
)
WORD = rf"{NUMBER}|\w+|[^\w\s]"  # each mark of punctuation is a word of its own
_WORD, _NUMBER, _LETTER = map(regex.compile, (WORD, NUMBER, r"\w"))
NO_WORD = (math.nan, math.nan)
Words = tuple[float, ...]  # for each token in turn, its word and then its number


def words_of(text: str, spans: Iterable[tuple[int, int]]) -> Words:
    """The words of the tokens that start and end at those places of the text.

    A token that touches several words takes the first of letters or digits, or else the first.
    """
    starts, ends, words = [], [], []
    for match in _WORD.finditer(text):
        starts.append(match.start())
        ends.append(match.end())
        words.append(match[0])
    found: list[float] = []
    for start, end in spans:
        touched = words[bisect_right(ends, start) : bisect_left(starts, end)]
        if len(touched) > 1:
            touched = [word for word in touched if _LETTER.search(word)] or touched
        found += _identity(touched[0]) if touched else NO_WORD
    return tuple(found)


@lru_cache(maxsize=2**17)
def _identity(word: str) -> tuple[float, float]:
    """A hash that equal words share, and the word's value. Numbers are equal by their digits."""
    number, spelling = math.nan, word.casefold()
    if _NUMBER.fullmatch(word):
        spelling = word.replace(",", "").replace("−", "-")
        number = float(spelling)
        whole, _, fraction = spelling.lstrip("-").partition(".")
        spelling = f"{'-' * (number < 0)}{whole.lstrip('0')}.{fraction.rstrip('0')}"
    hashed = int.from_bytes(blake2b(spelling.encode(), digest_size=7).digest())
    return float(hashed >> 3), number  # a float holds 53 bits exactly
