"""The one rule by which an answer is read from what an untrained model writes."""

import re

from tabenc.core.table import Table

_LEAD_IN = re.compile(r".*\banswers?(?: is| are|\W{0,2}:):?", re.IGNORECASE)
_WRAPPING = " \t*`\"'“”"


def has_whole_line(text: str) -> bool:
    """Whether a line that is not blank has ended, so that more text would not change the answer."""
    return "\n" in text.lstrip()


def read_free_text(text: str, table: Table) -> list[str] | None:
    """The values in the first line that is not blank, or None if it holds none.

    Whatever leads up to `answer is` or `answer:` is dropped. What is left is one value if it is a
    cell. Otherwise it loses the marks around it and its full stop, and is split at bars or, if it
    has none, at commas before a space.
    """
    cells = {cell.strip().casefold() for row in [table.header, *table.rows] for cell in row}

    def bare(value: str) -> str:
        """With as little taken off as makes it a cell."""
        unwrapped = value.strip(_WRAPPING)
        forms = value.strip(), value.strip().removesuffix("."), unwrapped
        plain = unwrapped.removesuffix(".").strip(_WRAPPING)
        return next((form for form in forms if form.casefold() in cells), plain)

    line = text.strip().partition("\n")[0]
    if bare(line).casefold() not in cells:
        line = _LEAD_IN.sub("", line, count=1)
    if (whole := bare(line)) and whole.casefold() in cells:
        return [whole]
    if whole.endswith(":"):  # it only announces something
        return None
    return [value for value in map(bare, line.split("|" if "|" in line else ", ")) if value] or None
