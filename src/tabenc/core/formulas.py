"""Text in a CSV file, which a spreadsheet must not run as a formula."""

import re

# Text that already starts with such an apostrophe gets another, so that `unguarded` can undo it.
_FORMULA = re.compile(r"'*\s*[=+\-@]")
_NUMBER = re.compile(r"'*[+-](\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def guarded(cell: object) -> object:
    """The cell, with a leading apostrophe if a spreadsheet would take its text for a formula."""
    formula = isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell)
    return f"'{cell}" if formula else cell


def unguarded(cell: object) -> object:
    """The cell as it was before `guarded`."""
    return cell[1:] if isinstance(cell, str) and guarded(cell[1:]) == cell else cell
