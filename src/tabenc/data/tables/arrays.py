"""Tables that come column by column: Polars, Arrow, NumPy, and dicts of columns."""

import logging
import sys
from collections.abc import Mapping, Sized
from typing import Any

import numpy as np

from tabenc.core.errors import TabencError
from tabenc.core.table import Table
from tabenc.data.tables.cells import from_lists
from tabenc.data.tables.limits import TABLE

log = logging.getLogger(__name__)


def as_frame(arrow: Any) -> Any:
    """Anything that gives Arrow's stream as a pandas DataFrame, with its integers exact."""
    import pyarrow

    return pyarrow.table(arrow).to_pandas(integer_object_nulls=True)


def from_array(array: np.ndarray) -> Table:
    """A NumPy array as a table. Its named fields are the columns, or else those are C0, C1, …"""
    if array.dtype.names and array.ndim == 1:
        return from_columns({name: array[name] for name in array.dtype.names}, "array")
    if array.ndim != 2:
        raise TabencError(f"an array needs named fields or two dimensions, not {array.shape}")
    if array.dtype.kind in "USOT":
        log.warning(
            "the array's first row is read as data; if it is the header, give "
            "{'header': array[0], 'rows': array[1:]}"
        )
    return from_lists([f"C{number}" for number in range(array.shape[1])], array, "array")


def from_columns(columns: Mapping[Any, Any], place: object) -> Table:
    for name, cells in columns.items():
        if isinstance(cells, str | bytes | Mapping | set) or not isinstance(cells, Sized):
            raise TabencError(
                f'{place}: {name!r} is no list of cells; a table is {{"header": [...], "rows": '
                "[[...], ...]}, or a list of cells under each column's name"
            )
    lengths = {name: len(cells) for name, cells in columns.items()}
    if len(set(lengths.values())) > 1:
        short, long = (pick(lengths, key=lengths.__getitem__) for pick in (min, max))
        raise TabencError(
            f"{place}: the column {short!r} has {lengths[short]:,} cells and {long!r} has "
            f"{lengths[long]:,}; give every column one cell for each row"
        )
    TABLE.require(place, cells=sum(lengths.values()))
    pandas = sys.modules.get("pandas")
    series = [cells for cells in columns.values() if pandas and isinstance(cells, pandas.Series)]
    if any(not one.index.equals(series[0].index) for one in series):
        raise TabencError(f"{place}: the columns' indexes differ; align them in a DataFrame")
    # A Series would turn float32 into float64 as it is read.
    values = (one.array if any(one is s for s in series) else one for one in columns.values())
    return from_lists(list(columns), list(zip(*values, strict=True)), place)


def from_records(records: list[Mapping[Any, Any]], place: object) -> Table:
    """A row for each mapping. A key that a row lacks is an empty cell."""
    header = list(dict.fromkeys(key for record in records for key in record))
    TABLE.require(place, cells=len(header) * len(records))
    return from_lists(header, [list(map(record.get, header)) for record in records], place)
