"""The rules by which WikiTableQuestions' evaluator (version 1.0.2) accepts a prediction."""

import math
import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

from tabenc.core.table import Example

TOLERANCE = 1e-6
_PUNCTUATION = str.maketrans(
    dict.fromkeys("‘’´`", "'") | dict.fromkeys("“”", '"') | dict.fromkeys("‐‑‒–—−", "-")
)
_FOOTNOTE_MARKS = "•♦†‡*#+"
_DATE = re.compile(r"(xxxx|xx|{0})-(xx|{0})-(xx|{0})".format(r"\s*\+?\d{1,99}\s*"))

Date = tuple[int | None, int | None, int | None]


class Item(NamedTuple):
    text: str
    meaning: float | Date | str  # a number, a date, or else the text again


def wtq(example: Example, prediction: list[str]) -> bool:
    """Whether the prediction has as many distinct items as the answer, and matches each of them."""
    wanted = _distinct(example.answers, example.canon or example.answers)
    found = _distinct(prediction, prediction)
    return len(wanted) == len(found) and all(any(_match(a, b) for b in found) for a in wanted)


def _distinct(texts: list[str], canon: list[str]) -> list[Item]:
    items: dict[object, Item] = {}
    for item in map(_item, texts, canon):
        items.setdefault(item.meaning, item)
    return list(items.values())


def _match(a: Item, b: Item) -> bool:
    if a.text == b.text or a.meaning == b.meaning:
        return True
    x, y = a.meaning, b.meaning
    return isinstance(x, int | float) and isinstance(y, int | float) and abs(x - y) < TOLERANCE


@lru_cache(maxsize=2**16)
def _item(original: str, canon: str) -> Item:
    text, canon = normalise(original), canon or original
    if (number := _number(canon)) is not None:
        return Item(text, number)
    match _date(canon):
        case (int(year), None, None):
            return Item(text, year)
        case None | (None, None, None):
            return Item(text, text)
        case date:
            return Item(text, date)


def _number(text: str) -> float | None:
    if "_" in text:  # the evaluator runs on Python 2, where 1_000 is no number
        return None
    try:
        number = float(text)
    except ValueError:
        return None
    if not math.isfinite(number):
        return None
    try:
        return int(text)  # exact, however long
    except ValueError:
        # The evaluator truncates here, so 2.9999999 becomes 2 and does not match 3.
        return int(number) if abs(number - round(number)) < TOLERANCE else number


def _date(text: str) -> Date | None:
    """Year-month-day, with xx for an unknown part."""
    match = _DATE.fullmatch(text.lower())
    if not match:
        return None
    year, month, day = (None if "x" in part else int(part) for part in match.groups())
    valid = month in (None, *range(1, 13)) and day in (None, *range(1, 32))
    return (year, month, day) if valid else None


def normalise(text: str) -> str:
    """The text without accents, case, trailing notes, enclosing quotes and one final full stop."""
    letters = unicodedata.normalize("NFKD", text)
    text = "".join(c for c in letters if unicodedata.category(c) != "Mn").translate(_PUNCTUATION)
    before = None
    while text != before:
        before = text
        text = _without_remarks(_without_footnotes(text.strip()).strip()).strip()
        if text.count('"') == 2 and text[0] == text[-1] == '"':
            text = text[1:-1]
    return " ".join(text.removesuffix(".").lower().split())


def _without_footnotes(text: str) -> str:
    while True:
        text = text.rstrip(_FOOTNOTE_MARKS)
        if re.fullmatch(r"\[[0-9]+\]", text):  # only a numbered note may be the whole text
            return ""
        if (start := _last_group(text, "[", "]")) < 0:
            return text
        text = text[:start]


def _without_remarks(text: str) -> str:
    while (start := _last_group(text, " (", ")")) >= 0:
        text = text[:start]
    return text


def _last_group(text: str, opening: str, closing: str) -> int:
    """Where the bracket that ends the text opens, if not at the very start; otherwise -1."""
    if not text.endswith(closing):
        return -1
    return text.find(opening, max(1, text.rfind(closing, 0, -1) + 1))
