"""pandas DataFrames."""

import logging
import re
from typing import Any

from tabenc.core.table import Table
from tabenc.data.tables.cells import from_lists, text_of
from tabenc.data.tables.limits import TABLE

log = logging.getLogger(__name__)

_UNNAMED = re.compile(r"Unnamed: \d+(_level_\d+)?")  # what pandas calls a blank name


def from_frame(frame: Any, place: object = "DataFrame") -> Table:
    """A DataFrame as a table. A named index level, as after `set_index`, becomes a column."""
    TABLE.require(place, cells=frame.size)
    header, columns = [], []
    for level, name in enumerate(frame.index.names):
        labels = frame.index.get_level_values(level)
        if name is not None and name not in list(frame.columns):
            header.append(_name(name, place))
            columns.append(_texts(labels, place))
        elif name is None and labels.dtype.kind not in "iu" and len(labels):
            log.warning(f"{place}: the index has no name and is left out; name it to keep it")
    for position, name in enumerate(frame.columns):  # by position, since names may repeat
        header.append(_name(name, place))
        columns.append(_texts(frame.iloc[:, position], place))
    return from_lists(header, list(zip(*columns, strict=True)), place)


def _name(name: Any, place: object) -> str:
    parts = (text_of(part, place) for part in (name if isinstance(name, tuple) else [name]))
    return " ".join(part for part in parts if part and not _UNNAMED.fullmatch(part))


def _texts(column: Any, place: object) -> list[str]:
    # Column by column: whole rows would turn integers into floats, and float32 into float64.
    return [
        "" if null else text_of(value, place)
        for value, null in zip(column.array, column.isna(), strict=True)
    ]
