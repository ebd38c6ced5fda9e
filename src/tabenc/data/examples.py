"""EXAMPLES files: a question, its table and its answers on each line or row."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from tabenc.core.errors import TabencError
from tabenc.core.table import OPERATIONS, Example, Selection, Table
from tabenc.data import jsonl, questions
from tabenc.data.tables import read_table
from tabenc.data.tables.cells import NoSheetError, from_lists
from tabenc.data.tables.records import SUFFIXES
from tabenc.data.tables.sharing import with_shared_tables

KEYS = ("id", "table", "question", "answers")
KNOWN = {*KEYS, *questions.RESERVED}  # any other key is the user's own


def read_examples(path: Path) -> list[Example]:
    """The file's examples. Those with equal tables share one Table object."""
    return with_shared_tables(iter_examples(Path(path)))


def iter_examples(path: Path) -> Iterator[Example]:
    files: dict[tuple[str, str | None], Table] = {}
    previous, is_sheet = None, _is_sheet(path)
    for place, record in _records(path):
        given = record["table"]
        if isinstance(given, str) and given:
            sheet = str(record["sheet"]) if record.get("sheet") and _has_sheets(given) else None
            if (given, sheet) not in files:
                try:
                    files[given, sheet] = _table(path.parent / given, sheet, is_sheet)
                except TabencError as error:
                    raise TabencError(f"{place}: {error}") from None
            table = files[given, sheet]
        elif isinstance(given, Table):
            table = given
        elif not isinstance(given, dict):
            raise TabencError(f"{place}: table must be a file's path, or have header and rows")
        elif given != previous:
            table = from_lists(given.get("header"), given.get("rows"), place)
        previous = given
        if is_sheet and isinstance(record["answers"], str):
            record["answers"] = questions.answers_in(record["answers"], table, place)
        yield _example(record, table, place)


def _table(path: Path, sheet: str | None, sheet_is_required: bool) -> Table:
    """The table of that file.

    In JSONL, `sheet` may be the user's own metadata key, beside a workbook that has only one sheet.
    """
    if sheet is not None and not sheet_is_required:
        with suppress(NoSheetError):
            return read_table(path, sheet)
        sheet = None
    return read_table(path, sheet)


def _is_sheet(path: Path) -> bool:
    """Whether the file is a sheet of questions and not JSON lines. A `.txt` file may be either."""
    if path.suffix.lower() == ".txt":
        return not next(jsonl.lines(path), (0, "{"))[1].lstrip().startswith("{")
    return path.suffix.lower() in SUFFIXES


def _has_sheets(table: str) -> bool:
    return table.lower().endswith(".xlsx")


def _records(path: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    return questions.records(path) if _is_sheet(path) else jsonl.records(path, KEYS)


def _metadata(record: dict[str, Any]) -> dict[str, str]:
    """The keys of a record that tabenc does not use itself, with their values as text."""
    known = KNOWN | {"selection"} if _has_selection(record) else KNOWN
    own = (
        (key, "" if value is None else value) for key, value in record.items() if key not in known
    )
    return {k: v if isinstance(v, str) else json.dumps(v, ensure_ascii=False) for k, v in own}


def metadata_columns(path: Path) -> list[dict[str, str]]:
    """The metadata of each example in the file. No table is read."""
    return [_metadata(record) for _, record in _records(path)]


def _example(record: dict[str, Any], table: Table, place: str) -> Example:
    question = record["question"]
    if not isinstance(question, str) or not question.strip():
        raise TabencError(f"{place}: question must be text, and not empty")
    answers = jsonl.texts(record, "answers", place)
    canon = None if record.get("canon") is None else jsonl.texts(record, "canon", place)
    if canon is not None and len(canon) != len(answers):
        raise TabencError(f"{place}: canon must have one value for each of the answers")
    selection = _selection(record["selection"], table, place) if _has_selection(record) else None
    metadata = _metadata(record) or None
    return Example(record["id"], table, question, answers, canon, metadata, selection)


def _has_selection(record: dict[str, Any]) -> bool:
    """Whether its `selection` is tabenc's. One of another shape is the user's own metadata."""
    given = record.get("selection")
    return isinstance(given, dict) and given.keys() == set(Selection._fields)


def _selection(given: dict[str, Any], table: Table, place: str) -> Selection:
    """The selection of a record, in which rows and columns count from 1."""
    operation, column, rows = map(given.get, Selection._fields)

    def index(number: object, count: int) -> int:
        if isinstance(number, str) and number.isdecimal() and 1 <= float(number) <= count:
            return int(number) - 1
        raise TabencError(
            f"{place}: selection names {number!r:.40}, and the table has {len(table.rows):,} rows "
            f"and {len(table.header):,} columns, which count from 1"
        )

    if operation not in OPERATIONS or not isinstance(rows, list):
        raise TabencError(
            f"{place}: selection needs a list of rows, and an operation among "
            f"{', '.join(OPERATIONS)}"
        )
    chosen = sorted({index(row, len(table.rows)) for row in rows})
    return Selection(operation, index(column, len(table.header)), tuple(chosen))


def write_examples(path: Path, examples: Iterable[Example]) -> None:
    """Write atomically, with tables inline. Equal examples give equal bytes."""
    jsonl.write(Path(path), map(_record, examples))


def _record(example: Example) -> dict[str, Any]:
    record: dict[str, Any] = {
        "id": example.id,
        "table": {"header": example.table.header, "rows": example.table.rows},
        "question": example.question,
        "answers": example.answers,
    }
    canon = {} if example.canon is None else {"canon": example.canon}
    if told := example.selection:
        rows = [row + 1 for row in told.rows]
        record["selection"] = {"operation": told.operation, "column": told.column + 1, "rows": rows}
    return record | canon | (example.metadata or {})


def referenced_files(path: Path) -> list[Path]:
    """The table files that the examples name, each once. They need not exist."""
    path = Path(path)
    if _is_sheet(path):
        tables = (one["table"] for _, one in questions.records(path))
        return list(dict.fromkeys(path.parent / one for one in tables if isinstance(one, str)))
    names: dict[Path, None] = {}
    for number, line in jsonl.lines(path):
        # Parsing takes most of the time, and a line whose only "table" is inline need not be
        # parsed.
        inline = line.count('"table"') == 1 and ('"table": {' in line or '"table":{' in line)
        if inline and line.rstrip().endswith("}"):
            continue
        table = jsonl.parse(line, f"{path}, line {number}").get("table")
        if isinstance(table, str) and table:
            names[path.parent / table] = None
    return list(names)
