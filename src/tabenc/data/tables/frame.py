"""pandas DataFrames."""

import logging
from typing import Any

import numpy as np

from tabenc.core.table import Table
from tabenc.data.tables.cells import from_lists, require_size, text_of

log = logging.getLogger(__name__)

PLACE = "DataFrame"


def from_frame(frame: Any) -> Table:
    """A level of the index that has a name is a column, as after `set_index` or `groupby`."""
    require_size(frame.size, PLACE)
    header, columns = [], []
    for level, name in enumerate(frame.index.names):
        labels = frame.index.get_level_values(level)
        if name is not None and name not in list(frame.columns):
            header.append(_name(name))
            columns.append(_texts(labels))
        elif name is None and labels.dtype.kind not in "iu" and len(labels):
            log.warning("the DataFrame's index has no name and is left out; name it to keep it")
    for position, name in enumerate(frame.columns):  # by position, since names may repeat
        header.append(_name(name))
        columns.append(_texts(frame.iloc[:, position]))
    return from_lists(header, list(zip(*columns, strict=True)), PLACE)


def _name(name: Any) -> str:
    parts = (text_of(part, PLACE) for part in (name if isinstance(name, tuple) else [name]))
    return " ".join(filter(None, parts))


def _texts(column: Any) -> list[str]:
    # Column by column: whole rows would turn integers into floats, and float32 into float64.
    return [
        "" if null else text_of(bool(value) if isinstance(value, np.bool_) else value, PLACE)
        for value, null in zip(column.array, column.isna(), strict=True)
    ]
