"""The one rule by which an answer is read from what an untrained model writes."""

import re

from tabenc.core.table import Table
from tabenc.encoding.coordinates import Role
from tabenc.encoding.layouts import LAYOUTS

_LEAD_IN = re.compile(r".*\banswers?(?: is| are|\W{0,2}:):?", re.IGNORECASE)
_WRAPPING = " \t*`\"'“”[]"


def has_whole_line(text: str) -> bool:
    """Whether a line that is not blank has ended, so that more text would not change the answer."""
    return "\n" in text.lstrip()


def read_free_text(text: str, table: Table, layout: str) -> list[str] | None:
    """The values in the first line that is not blank, or None if it holds none.

    docs/language-models.md states the rule.
    """
    lines = [table.header, *table.rows]
    plain = {cell.strip().casefold() for row in lines for cell in row} - {""}
    escaped = {
        written.strip().casefold(): lines[row][col - 1].strip()
        for written, role, row, col in LAYOUTS[layout].spans(table)
        if role == Role.TEXT and written.strip()
    }

    def as_cell(value: str) -> str | None:
        """The cell that the value spells, after removing as few surrounding marks as possible."""
        unwrapped = value.strip(_WRAPPING)
        for form in (value.strip(), value.strip().removesuffix("."), unwrapped, _bare(value)):
            if found := form if form.casefold() in plain else escaped.get(form.casefold()):
                return found
        return None

    line = text.strip().partition("\n")[0]
    line = line if as_cell(line) else _LEAD_IN.sub("", line, count=1)
    if cell := as_cell(line):
        return [cell]
    if _bare(line).endswith(":"):  # the line only introduces an answer
        return None
    separator = "|" if "|" in line else "," if all(map(as_cell, line.split(","))) else ", "
    values = (as_cell(value) or _bare(value) for value in line.split(separator))
    return list(filter(None, values)) or None


def _bare(value: str) -> str:
    return value.strip(_WRAPPING).removesuffix(".").strip(_WRAPPING)
