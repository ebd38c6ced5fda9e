"""What every table must satisfy, and the text of a cell that is not text."""

from datetime import datetime, time
from numbers import Integral, Real
from typing import Any

from tabenc.core.errors import TabencError
from tabenc.core.table import Table

MAX_CELLS = 1_000_000  # below the header
MAX_BYTES = 100_000_000  # of a table file, unpacked


def require_size(cells: int, place: object) -> None:
    if cells > MAX_CELLS:
        raise too_large(place, f"{MAX_CELLS:,} cells")


def require_bytes(size: int, place: object) -> None:
    if size > MAX_BYTES:
        raise too_large(place, f"{MAX_BYTES // 10**6} MB")


def too_large(place: object, limit: str) -> TabencError:
    return TabencError(
        f"{place}: the table is over the limit of {limit}; "
        "keep only the rows and columns that the questions need"
    )


def text_of(value: Any, place: object) -> str:
    """A value as a person would type it: 3 for 3.0, nothing for a null, no time of 00:00."""
    if value is None:
        return ""
    if isinstance(value, list | tuple | dict | set | bytes):
        raise TabencError(f"{place}: a cell holds a {type(value).__name__}; give text or a number")
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, Real) and not isinstance(value, Integral):
        return "" if value != value else str(value).removesuffix(".0")
    if isinstance(value, datetime) and value.time() == time() and value.tzinfo is None:
        return str(value.date())
    return str(value)


def from_lists(header: Any, rows: Any, place: object) -> Table:
    if not isinstance(header, list | tuple) or not isinstance(rows, list | tuple):
        raise TabencError(f'{place}: a table is {{"header": [...], "rows": [[...], ...]}}')
    if not header or not rows:
        raise TabencError(f"{place}: the table is empty; it needs a header and at least one row")
    require_size(len(rows) * len(header), place)
    for number, row in enumerate(rows, 1):
        if not isinstance(row, list | tuple):
            raise TabencError(f"{place}: row {number} of the table must be a list of cells")
        if len(row) != len(header):
            raise ragged(f"{place}: row {number} of the table", len(row), len(header))
    header, *rows = (
        [cell if type(cell) is str else text_of(cell, place) for cell in row]
        for row in (header, *rows)
    )
    return Table(header, rows)


def ragged(row: str, cells: int, columns: int) -> TabencError:
    return TabencError(
        f"{row} has {cells} {'cell' if cells == 1 else 'cells'} and the header has {columns}; "
        "give every row one cell for each column"
    )
