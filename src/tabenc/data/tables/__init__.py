"""Users' tables, from files and from Python. A cell's text is kept as typed."""

import json
import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tabenc.core.errors import TabencError
from tabenc.core.table import Table
from tabenc.data import jsonl
from tabenc.data.tables.cells import from_lists, require_bytes
from tabenc.data.tables.delimited import read_delimited

__all__ = ["as_table", "read_table"]


def read_table(path: str | os.PathLike[str]) -> Table:
    """Read a CSV, TSV, XLSX or JSON file."""
    path = Path(path)
    suffix = path.suffix.lower()
    if not os.path.isfile(path):  # noqa: PTH113  (Path.is_file raises on a name that is too long)
        raise TabencError(f"{path}: no such table file; check the path")
    if suffix not in (".csv", ".tsv", ".txt", ".xlsx", ".json"):
        raise TabencError(f"{path}: a table's name must end in .csv, .tsv, .xlsx or .json")
    require_bytes(path.stat().st_size, path)
    if suffix == ".xlsx":
        from tabenc.data.tables.workbook import read_workbook

        return read_workbook(path)
    text = _text(path)
    return _from_json(text, path) if suffix == ".json" else read_delimited(text, path)


def as_table(given: Any) -> Table:
    """A checked Table from a Table, a path, a dict of `header` and `rows`, or a DataFrame."""
    if isinstance(given, Table):
        return from_lists(given.header, given.rows, "table")
    if isinstance(given, str | os.PathLike):
        return read_table(given)
    if isinstance(given, Mapping):
        return from_lists(given.get("header"), given.get("rows"), "table")
    if "pandas" in sys.modules and isinstance(given, sys.modules["pandas"].DataFrame):
        from tabenc.data.tables.frame import from_frame

        return from_frame(given)
    raise TabencError(
        f"a {type(given).__name__} is not a table; "
        "give a DataFrame, a file's path, or a dict of header and rows"
    )


def _text(path: Path) -> str:
    remedy = 'save it as UTF-8 (in Excel, "CSV UTF-8")'
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise TabencError(f"{path}: not UTF-8 text; {remedy}") from None
    if (index := text.find("\0")) >= 0:  # UTF-16 of plain letters is also valid UTF-8
        line = text.count("\n", 0, index) + 1
        raise TabencError(f"{path}: line {line} has a NUL character; remove it, or {remedy}")
    return text


def _from_json(text: str, path: Path) -> Table:
    try:
        given = jsonl.decode(text)
    except (json.JSONDecodeError, RecursionError) as error:
        raise TabencError(f"{path}: not valid JSON ({error})") from None
    given = given if isinstance(given, dict) else {}
    table = from_lists(given.get("header"), given.get("rows"), path)
    jsonl.require_unicode(text, given, path)
    return table
