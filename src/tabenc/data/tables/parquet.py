"""Parquet files. A few bytes can stand for gigabytes, so each is measured before it is read."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow
from pyarrow import compute, parquet, types

from tabenc.core.errors import TabencError
from tabenc.core.table import Table
from tabenc.data.tables.arrays import as_frame
from tabenc.data.tables.cells import from_lists
from tabenc.data.tables.limits import INLINE_TABLES, MAX_BYTES, SHEET, TABLE, Limit
from tabenc.data.tables.sharing import TablePool

BATCH_BYTES = 2_000_000  # of inline tables, which are unpacked a few at a time


def read_frame(path: Path) -> Any:
    """A table's file as a pandas DataFrame."""
    with _opened(path) as file:
        _row_sizes(path, file, file.schema_arrow.names, TABLE)
        return as_frame(file.read())


def read_sheet(path: Path) -> Any:
    """A sheet of questions or scores as a pandas DataFrame. A struct under `table` is a Table."""
    with _opened(path) as file:
        schema = file.schema_arrow
        inline = [f.name for f in schema if f.name.lower() == "table" and types.is_struct(f.type)]
        others = [name for name in schema.names if name not in inline]
        _row_sizes(path, file, others, SHEET)
        frame = as_frame(file.read(others) if inline else file.read())
        return frame.assign(**{name: list(_inline_tables(path, file, name)) for name in inline})


@contextmanager
def _opened(path: Path) -> Iterator[parquet.ParquetFile]:
    try:
        with parquet.ParquetFile(path) as file:
            yield file
    except (pyarrow.ArrowException, OSError) as error:
        raise TabencError(f"{path}: not a Parquet file that can be read ({error})") from None


def _inline_tables(path: Path, file: parquet.ParquetFile, column: str) -> Iterator[Table | None]:
    """Each row's table, or None. Equal ones are one object."""
    sizes = _row_sizes(path, file, [column], INLINE_TABLES)
    largest = int(sizes.max(initial=1))
    TABLE.require(f"{path}, row {sizes.argmax() + 1}" if len(sizes) else path, size=largest)
    batches = file.iter_batches(max(1, BATCH_BYTES // largest), columns=[column])
    pool = TablePool()
    for number, given in enumerate((one for b in batches for one in as_frame(b)[column]), 1):
        place = f"{path}, row {number}"
        yield given and pool.shared(from_lists(given.get("header"), given.get("rows"), place))


def _row_sizes(path: Path, file: parquet.ParquetFile, names: list[str], limit: Limit) -> np.ndarray:
    """The bytes of text in each row of these columns, which must be within the limit.

    The footer counts a repeated value once. So text is first read as indices into its distinct
    values or, where each value is stored as a change to the one before, a few rows at a time.
    """
    footer, prefixes = file.metadata, tuple(f"{name}." for name in names)
    chunks = [
        (file.schema.column(index), chunk)
        for group in map(footer.row_group, range(footer.num_row_groups))
        for index, chunk in enumerate(map(group.column, range(group.num_columns)))
        if f"{chunk.path_in_schema}.".startswith(prefixes)
    ]
    limit.require(path, cells=sum(chunk.num_values for _, chunk in chunks))
    limit.require(path, size=sum(chunk.total_uncompressed_size for _, chunk in chunks))
    fixed = sum(leaf.length * chunk.num_values for leaf, chunk in chunks if leaf.length > 0)
    limit.require(path, size=fixed)

    texts = [chunk for _, chunk in chunks if chunk.physical_type == "BYTE_ARRAY"]
    deltas = [chunk for chunk in texts if any("DELTA" in name for name in chunk.encodings)]
    indexed = {chunk.path_in_schema for chunk in texts} - {chunk.path_in_schema for chunk in deltas}
    longest = max((chunk.total_uncompressed_size for chunk in deltas), default=1)
    rows = max(1, MAX_BYTES // longest)
    sizes, total = [np.zeros(0, int)], 0
    with parquet.ParquetFile(path, read_dictionary=sorted(indexed)) as packed:
        for group in range(footer.num_row_groups if texts else 0):
            for batch in packed.iter_batches(rows, [group], names):
                sizes.append(_text_sizes(batch.to_struct_array()))
                total += int(sizes[-1].sum())
                limit.require(path, size=total)
    return np.concatenate(sizes)


def _text_sizes(array: Any) -> np.ndarray:
    """The bytes of text in each element of an Arrow array, however it is nested.

    Each value counts one byte more, as its separator would in CSV.
    """
    kind = array.type
    if isinstance(array, pyarrow.ExtensionArray):
        return _text_sizes(array.storage)
    if types.is_dictionary(kind):
        of_values = np.append(_text_sizes(array.dictionary), 1)  # the last is a null's
        return of_values[array.indices.cast("int64").fill_null(-1).to_numpy()]
    if types.is_struct(kind):
        return sum(map(_text_sizes, array.flatten()), np.zeros(len(array), int))
    if types.is_map(kind):
        return _text_sizes(array.cast(pyarrow.list_(kind.field(0))))
    if types.is_nested(kind):
        ends = np.cumsum(compute.list_value_length(array).fill_null(0).to_numpy())
        before = np.append(0, np.cumsum(_text_sizes(array.flatten())))
        return np.diff(before[ends], prepend=0)
    if "string" in str(kind) or "binary" in str(kind):
        return compute.binary_length(array.cast("large_binary")).fill_null(0).to_numpy() + 1
    return np.ones(len(array), int)
