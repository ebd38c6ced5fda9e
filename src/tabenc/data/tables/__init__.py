"""Users' tables, from files and from Python. A cell's text is kept as typed."""

import json
import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from tabenc.core.errors import TabencError
from tabenc.core.table import Table
from tabenc.data import jsonl
from tabenc.data.tables import arrays
from tabenc.data.tables.cells import from_lists, read_text
from tabenc.data.tables.delimited import read_delimited
from tabenc.data.tables.frame import from_frame
from tabenc.data.tables.layout import to_table, under_header
from tabenc.data.tables.limits import TABLE
from tabenc.data.tables.markdown import has_markdown_table, markdown_lines

__all__ = ["as_table", "read_table"]
SUFFIXES = (".csv", ".tsv", ".txt", ".md", ".markdown", ".xlsx", ".parquet", ".json")


def read_table(path: str | os.PathLike[str], sheet: str | None = None) -> Table:
    """The table of a file. `sheet` names it in a workbook."""
    path = Path(path)
    suffix = path.suffix.lower()
    if not os.path.isfile(path):  # noqa: PTH113  (Path.is_file raises on a name that is too long)
        raise TabencError(f"{path}: no such table file; check the path")
    if suffix not in SUFFIXES:
        raise TabencError(
            f"{path}: a table's name must end in {', '.join(SUFFIXES)}; save it as one of those"
        )
    TABLE.require(path, size=path.stat().st_size)
    if suffix == ".xlsx":
        from tabenc.data.tables.workbook import read_sheets

        (lines,) = read_sheets(path, TABLE, sheet).values() or [[]]
        return to_table(lines, path, "row")
    if sheet is not None:
        raise TabencError(f"{path}: only an XLSX workbook has sheets, so name none")
    if suffix == ".parquet":
        from tabenc.data.tables.parquet import read_frame

        return from_frame(read_frame(path), path)
    text = read_text(path, TABLE)
    if suffix == ".json":
        return _from_json(text, path)
    if suffix in (".md", ".markdown") or has_markdown_table(text):
        return under_header(markdown_lines(text, path), path, "line")
    return read_delimited(text, path)


def as_table(given: Any, sheet: str | None = None) -> Table:
    """A checked Table from a path, a DataFrame, an array, a dict or a list of dicts."""
    if isinstance(given, str | os.PathLike):
        return read_table(given, sheet)
    if sheet is not None:
        raise TabencError("only the path of an XLSX workbook takes a sheet")
    if isinstance(given, Table):
        return from_lists(given.header, given.rows, "table")
    if "pandas" in sys.modules and isinstance(given, sys.modules["pandas"].DataFrame):
        return from_frame(given)
    if isinstance(given, np.ndarray):
        return arrays.from_array(given)
    if hasattr(given, "__arrow_c_stream__") and hasattr(given, "columns"):  # Polars, Arrow
        return from_frame(arrays.as_frame(given))
    if table := _from_plain_data(given, "table"):
        return table
    remedy = (
        "call .collect() on it"
        if hasattr(given, "collect")
        else (
            "give a pandas or Polars DataFrame, a NumPy array, a file's path, a dict of columns, "
            "or a dict of header and rows"
        )
    )
    raise TabencError(f"a {type(given).__name__} is not a table; {remedy}")


def _from_plain_data(given: Any, place: object) -> Table | None:
    if isinstance(given, Mapping):
        # A column may be named `header` or `rows`, but not both.
        whole = {"header", "rows"} <= given.keys() or not given.keys() - {"header", "rows"}
        if whole:
            return from_lists(given.get("header"), given.get("rows"), place)
        return arrays.from_columns(given, place)
    if isinstance(given, list) and given and all(isinstance(row, Mapping) for row in given):
        return arrays.from_records(given, place)
    return None


def _from_json(text: str, path: Path) -> Table:
    try:
        given = jsonl.decode(text)
    except json.JSONDecodeError as error:
        if jsonl.has_another_value(error):
            raise TabencError(
                f"{path}: line {error.lineno} begins a second JSON value, as in JSONL; "
                "put a table's rows in one list, as in [{...}, {...}]"
            ) from None
        raise TabencError(f"{path}: line {error.lineno} is {jsonl.mistake(error)}") from None
    except RecursionError:
        raise TabencError(f"{path}: the JSON is nested too deeply") from None
    table = _from_plain_data(given, path) or from_lists(None, None, path)  # which refuses it
    jsonl.require_unicode(text, given, path)
    return table
