"""The answer that an operation makes of the selected cells."""

import re
from collections.abc import Callable, Sequence
from decimal import Decimal
from functools import lru_cache
from typing import Any

from tabenc.core.table import Selection, Table

NO_RESULT = "none"  # the sum, average, minimum or maximum of no numbers, as WikiSQL writes it
_NUMBER = re.compile(r"[+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d{1,3})?", re.ASCII | re.IGNORECASE)
_DECIMAL_COMMA = re.compile(r"[+-]?(?:0,\d+|\d+,(?:\d{1,2}|\d{4,}))")  # 35,3 but not 35,300
_AS_WRITTEN = re.compile(
    r"(?P<minus>[-−]|^\s*–)?[$€£¥]?"
    r"(?P<digits>(?:[0-9]{1,3}(?:\s[0-9]{3})+\b|\.?[0-9]+)(?:[.,][0-9]+)*(?:[eE][+-]?[0-9]{1,3})?)"
)
_DOTS_GROUP = re.compile(r"\d{1,3}(?:\.\d{3})+,\d+")  # 1.200,50


def _without_commas(text: str) -> str:
    return text.replace(",", "." if _DECIMAL_COMMA.fullmatch(text) else "")


@lru_cache(maxsize=2**17)
def first_number(cell: str) -> Decimal | None:
    """The first number in a cell, such as 1200 in `$1,200 (est.)`."""
    number = _NUMBER.search(_without_commas(cell))
    return Decimal(number[0]) if number else None


@lru_cache(maxsize=2**17)
def plain_value(text: str) -> Decimal | str:
    """A number by its value, and any other text without its letter case or outer spaces."""
    text = text.strip().casefold()
    number = _NUMBER.fullmatch(_without_commas(text))
    return Decimal(number[0]) if number else text


@lru_cache(maxsize=2**17)
def number_of(cell: str) -> Decimal | None:
    """The number that a selected cell counts as: its first, as in `-$5`, `3,50 €` or `1 200`."""
    if not (found := _AS_WRITTEN.search(cell)):
        return None
    digits = re.sub(r"\s", "", found["digits"])
    if _DOTS_GROUP.fullmatch(digits):
        digits = digits.replace(".", "").replace(",", ".")
    return first_number("-" * bool(found["minus"]) + digits)


def answers_of(selection: Selection, table: Table) -> list[str]:
    cells = [table.rows[row][selection.column] for row in selection.rows]
    return operate(selection.operation, cells, number_of)


def operate(operation: str, cells: Sequence[str], value_of: Callable[[str], Any]) -> list[str]:
    """The cells themselves, or the operation's result. A cell whose value is None is only counted.

    A minimum or a maximum keeps the table's spelling.
    """
    if operation == "none":
        return list(cells)
    if operation == "count":
        return [str(len(cells))]
    values = {i: value for i, cell in enumerate(cells) if (value := value_of(cell)) is not None}
    if not values:
        return [NO_RESULT]
    if operation in ("minimum", "maximum"):
        return [cells[(max if operation == "maximum" else min)(values, key=values.__getitem__)]]
    result = sum(values.values(), Decimal()) / (len(values) if operation == "average" else 1)
    whole = result.to_integral_value()
    return [f"{whole:f}" if result == whole else repr(float(result))]
