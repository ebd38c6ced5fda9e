"""Text in a CSV file, which a spreadsheet must not run as a formula."""

import re

# Text that has such an apostrophe already gets another, so that the guard can be undone.
_FORMULA = re.compile(r"'*\s*[=+\-@]")
_NUMBER = re.compile(r"'*[+-](\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def guarded(cell: object) -> object:
    """The cell, after an apostrophe if it is text that a spreadsheet would take for a formula."""
    formula = isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell)
    return f"'{cell}" if formula else cell


def unguarded(cell: object) -> object:
    """The cell as it was before `guarded`."""
    return cell[1:] if isinstance(cell, str) and guarded(cell[1:]) == cell else cell
