"""A sheet of questions, in CSV, TSV, XLSX or Parquet, as the records of an EXAMPLES file."""

import ast
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from tabenc.core.errors import TabencError
from tabenc.core.table import Table
from tabenc.data import jsonl
from tabenc.data.tables.records import read_records

COLUMNS = ("question", "table", "answer|answers")
OWN = ("id", "question", "table", "sheet", "answer", "answers")
RESERVED = ("format", "canon")  # in JSONL these have a meaning, so such a column gets a `_`


def records(path: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each row's place and record. Its `answers` may still be the text of a cell."""
    names, rows, unit = read_records(path, COLUMNS)
    keys = [
        name.lower() if name.lower() in OWN else name + "_" * (name in RESERVED) for name in names
    ]
    if "answer" in keys and "answers" in keys:
        raise TabencError(f"{path}: it has both answer and answers; keep one of those columns")
    if not rows:
        raise TabencError(f"{path}: there is no question under the header")
    seen: dict[str, int] = {}
    for count, (number, cells) in enumerate(rows.items(), 1):
        place = f"{path}, {unit} {number}"
        record = {"id": str(count)} | dict(zip(keys, cells, strict=True))
        record.setdefault("answers", record.pop("answer", None))
        for key in ("id", "question", "table"):
            if not record[key] or not isinstance(record[key], str):
                raise TabencError(f"{place}: it has no {key}; fill it in, or delete the row")
        if seen.setdefault(record["id"], number) != number:
            raise TabencError(
                f"{place}: id {record['id']!r} is also on {unit} {seen[record['id']]}; give each "
                "question its own"
            )
        yield place, record | {"table": record["table"].replace("\\", "/")}  # as Windows writes it


def answers_in(text: str, table: Table, place: str) -> list[str]:
    """The values in an answer's cell: one, several between bars, or a list in brackets."""
    if not text:
        raise TabencError(f"{place}: it has no answer; fill it in, or write [] if none is right")
    if not text.startswith("[") and not any(mark in text for mark in "|,;\n"):
        return [text]
    cells = {cell.strip().casefold() for row in [table.header, *table.rows] for cell in row}
    if text.casefold() in cells:
        return [text]
    # JSON's list, or Python's, which is how pandas saves one.
    for parse in (jsonl.decode, ast.literal_eval) if text.startswith("[") else ():
        with suppress(ValueError, SyntaxError, RecursionError):
            values = parse(text)
            if type(values) is list and all(type(one) in (str, int, float) for one in values):
                return list(map(str, values))
    if "|" in text:
        return [value.strip() for value in text.split("|") if value.strip()]
    for mark in (", ", ";", "\n"):
        parts = text.split(mark)
        if len(parts) > 1 and all(part.strip().casefold() in cells for part in parts):
            raise TabencError(
                f"{place}: the answer {text!r} may be one value or {len(parts)} cells. "
                'Put | between several values, or write one as ["…"]'
            )
    return [text]
