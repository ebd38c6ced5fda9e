"""What every table must satisfy, and the text of a cell that is not text."""

import sys
from datetime import datetime, time, timedelta
from itertools import chain
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np

from tabenc.core.errors import TabencError
from tabenc.core.table import Table
from tabenc.data.tables.limits import TABLE, Limit


class NoSheetError(TabencError):
    """A workbook has no sheet of that name."""


def read_text(path: Path, limit: Limit) -> str:
    limit.require(path, size=path.stat().st_size)
    remedy = 'save it as UTF-8 (in Excel, "CSV UTF-8")'
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise TabencError(f"{path}: not UTF-8 text; {remedy}") from None
    if (index := text.find("\0")) >= 0:  # UTF-16 of plain letters is also valid UTF-8
        line = text.count("\n", 0, index) + 1
        raise TabencError(f"{path}: line {line} has a NUL character; remove it, or {remedy}")
    return text


def text_of(value: Any, place: object) -> str:
    """A value as a person would type it: 3 for 3.0, nothing for a null, no time of 00:00."""
    if isinstance(value, np.datetime64 | np.timedelta64):
        value = value.astype(f"{value.dtype.kind}8[us]").item()
    pandas = sys.modules.get("pandas")
    if any(
        value is null for null in (None, np.ma.masked, *((pandas.NA, pandas.NaT) if pandas else ()))
    ):
        return ""
    if isinstance(value, np.bytes_) and value.isascii():
        return value.decode()
    if isinstance(value, timedelta):
        minutes, rest = divmod(abs(value), timedelta(minutes=1))
        fraction = f".{rest.microseconds:06}".rstrip(".0")
        sign = "-" * (value < timedelta())
        return f"{sign}{minutes // 60}:{minutes % 60:02}:{rest.seconds:02}{fraction}"
    if isinstance(value, list | tuple | dict | set | bytes | np.ndarray):
        raise TabencError(f"{place}: a cell holds a {type(value).__name__}; give text or a number")
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, Real) and not isinstance(value, Integral):
        return "" if value != value else str(value).removesuffix(".0")
    if isinstance(value, datetime) and value.time() == time() and value.tzinfo is None:
        return str(value.date())
    return str(value)


def from_lists(header: Any, rows: Any, place: object) -> Table:
    if not _is_list(header) or not _is_list(rows):
        raise TabencError(f'{place}: a table is {{"header": [...], "rows": [[...], ...]}}')
    if not len(header) or not len(rows):
        raise TabencError(f"{place}: the table is empty; it needs a header and at least one row")
    TABLE.require(place, cells=len(rows) * len(header))
    for number, row in enumerate(rows, 1):
        if not _is_list(row):
            raise TabencError(f"{place}: row {number} of the table must be a list of cells")
        if len(row) != len(header):
            raise ragged(f"{place}: row {number} of the table", len(row), len(header))
    header, *rows = (
        [cell if type(cell) is str else text_of(cell, place) for cell in row]
        for row in (header, *rows)
    )
    TABLE.require(place, size=sum(map(len, chain(header, *rows))))
    return Table(header, rows)


def _is_list(given: Any) -> bool:
    """Whether it is like a list, as an array, a row of one and a pandas Index are."""
    return isinstance(given, list | tuple | np.void) or (
        getattr(given, "ndim", 0) > 0 and not hasattr(given, "columns")
    )


def ragged(row: str, cells: int, columns: int) -> TabencError:
    return TabencError(
        f"{row} has {cells} {'cell' if cells == 1 else 'cells'} and the header has {columns}; "
        "give every row one cell for each column"
    )
