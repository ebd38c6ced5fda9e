"""A sheet of questions, in CSV, TSV, XLSX or Parquet, as the records of an EXAMPLES file."""

import ast
import json
import logging
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from tabenc.core.errors import TabencError
from tabenc.core.table import Table
from tabenc.data import jsonl
from tabenc.data.dates import DATE, respellings
from tabenc.data.tables.records import read_records

log = logging.getLogger(__name__)

_QUOTED = re.compile(r"""\'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|“[^”]*”|‘[^’]*’""", re.DOTALL)
_NUMBER = re.compile(r"[+-]?\d*\.?\d+")
_THOUSANDS = re.compile(r"[+-]?\d{1,3}(,\d{3})+(\.\d+)?")
_JOINT = re.compile(r",? and |,? & | / |, ")
_ANOTHER_ANSWER = re.compile(r"answers?[ _.#-]*\d+", re.IGNORECASE)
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
    if another := next(filter(_ANOTHER_ANSWER.fullmatch, keys), None):
        raise TabencError(
            f"{path}: the column {another!r} would not be scored. Put all of a question's values "
            "under answer, with | between them, or give that column another name"
        )
    if not rows:
        raise TabencError(f"{path}: there is no question under the header")
    seen: dict[str, int] = {}
    before = None
    for count, (number, cells) in enumerate(rows.items(), 1):
        place = f"{path}, {unit} {number}"
        record = {"id": str(count)} | dict(zip(keys, cells, strict=True))
        record.setdefault("answers", record.pop("answer", None))
        for key in ("id", "question", "table"):
            if record[key] == "":
                raise TabencError(f"{place}: it has no {key}; fill it in, or delete the row")
            if not isinstance(record[key], (str, Table) if key == "table" else str):
                wanted = "a file's path, or have header and rows" if key == "table" else "text"
                raise TabencError(f"{place}: {key} must be {wanted}")
        if seen.setdefault(record["id"], number) != number:
            raise TabencError(
                f"{place}: id {record['id']!r} is also on {unit} {seen[record['id']]}; give each "
                "question its own"
            )
        if before == (before := (record["question"], record["table"], record.get("sheet"))):
            log.warning(
                f"{place}: it asks what the {unit} above does, and counts as another question; "
                "put several answers in one cell, with | between them"
            )
        yield place, _with_table(record, place)


def _with_table(record: dict[str, Any], place: str) -> dict[str, Any]:
    """The record as JSONL would give it, whose table is a path or is inline."""
    table = record["table"]
    if isinstance(table, Table):
        canon = record.get("canon_")
        if canon == "" or isinstance(canon, list):
            record["canon"] = record.pop("canon_") or None
    elif table[0] + table[-1] == "{}":
        table = jsonl.parse(table, f"{place}, under table")
    else:
        table = table.replace("\\", "/")  # as Windows writes it
    return record | {"table": table}


def answers_in(text: str, table: Table, place: str) -> list[str]:
    """The values in an answer's cell: one, several between bars, or a list in brackets."""
    plain = text and text[0] not in "[({" and not any(mark in text for mark in "|,;\n")
    if plain and not _JOINT.search(text) and not DATE.fullmatch(text):
        return [text]
    spelt = {cell.strip() for row in [table.header, *table.rows] for cell in row}
    cells = set(map(str.casefold, spelt))

    def as_in_the_table(value: str) -> str:
        dates = set() if value.casefold() in cells else respellings(value, spelt)
        if len(dates) > 1:
            raise TabencError(
                f"{place}: the date {value!r} may be the table's {' or '.join(sorted(dates))}; "
                "write it as text, as the table does"
            )
        return dates.pop() if dates else value

    if text and (whole := as_in_the_table(text)).casefold() in cells:
        return [whole]
    if not text.strip("| "):
        raise TabencError(f"{place}: it has no answer; fill it in, or write [] if none is right")
    if text[0] + text[-1] in ("[]", "()", "{}") and (listed := _listed(text, cells)) is not None:
        return listed
    if "|" in text:
        return [as_in_the_table(value.strip()) for value in text.split("|") if value.strip()]
    splits = [text.split(mark) for mark in (", ", ",", ";", "\n") if mark in text]
    ways = [*splits, _JOINT.split(text)]
    of_cells = any(all(part.strip().casefold() in cells for part in parts) for parts in ways)
    if (of_cells and not _THOUSANDS.fullmatch(text)) or (splits and text[0] + text[-1] == "[]"):
        raise TabencError(
            f"{place}: the answer {text!r} may be one value or several. "
            'Put | between several values, or write one as ["…"]'
        )
    return [text]


def _listed(text: str, cells: set[str]) -> list[str] | None:
    """The values of a list as JSON, Python, NumPy or a person writes it, if that is plain."""
    inner, quoted = text[1:-1], _QUOTED.findall(text)
    if not _QUOTED.sub("", inner).strip(", \n") and (quoted or text[0] == "["):
        with suppress(ValueError, SyntaxError):
            return list(map(_unquoted, quoted))
    if text[0] == "(" or not inner:
        return None
    for parts in (list(map(str.strip, inner.split(","))), inner.split()):
        if all(part.casefold() in cells or _NUMBER.fullmatch(part) for part in parts):
            return parts
    return None


def _unquoted(text: str) -> str:
    if text[0] == '"':
        return json.loads(text)
    return ast.literal_eval(text) if text[0] == "'" else text[1:-1]
