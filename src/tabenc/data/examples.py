"""EXAMPLES files: a question, its table and its answers on each line."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from tabenc.core.errors import TabencError
from tabenc.core.table import Example, Table
from tabenc.data import jsonl
from tabenc.data.tables import read_table
from tabenc.data.tables.cells import from_lists

KEYS = ("id", "table", "question", "answers")


def read_examples(path: Path) -> list[Example]:
    """Examples that name one table file, or follow one another with equal tables, share it."""
    return list(iter_examples(Path(path)))


def iter_examples(path: Path) -> Iterator[Example]:
    files: dict[str, Table] = {}
    previous = None
    for place, record in jsonl.records(path, KEYS):
        given = record["table"]
        if isinstance(given, str) and given:
            if given not in files:
                try:
                    files[given] = read_table(path.parent / given)
                except TabencError as error:
                    raise TabencError(f"{place}: {error}") from None
            table = files[given]
        elif not isinstance(given, dict):
            raise TabencError(f"{place}: table must be a file's path, or have header and rows")
        elif given != previous:
            table = from_lists(given.get("header"), given.get("rows"), place)
        previous = given
        yield _example(record, table, place)


def _example(record: dict[str, Any], table: Table, place: str) -> Example:
    question = record["question"]
    if not isinstance(question, str) or not question.strip():
        raise TabencError(f"{place}: question must be text, and not empty")
    answers = jsonl.texts(record, "answers", place)
    canon = None if record.get("canon") is None else jsonl.texts(record, "canon", place)
    if canon is not None and len(canon) != len(answers):
        raise TabencError(f"{place}: canon must have one value for each of the answers")
    return Example(record["id"], table, question, answers, canon)


def write_examples(path: Path, examples: Iterable[Example]) -> None:
    """Write atomically, with tables inline. Equal examples give equal bytes."""
    jsonl.write(Path(path), map(_record, examples))


def _record(example: Example) -> dict[str, Any]:
    record = {
        "id": example.id,
        "table": {"header": example.table.header, "rows": example.table.rows},
        "question": example.question,
        "answers": example.answers,
    }
    return record if example.canon is None else record | {"canon": example.canon}


def referenced_files(path: Path) -> list[Path]:
    """The table files that the examples name, each once. They need not exist."""
    path = Path(path)
    names: dict[Path, None] = {}
    for number, line in jsonl.lines(path):
        # Parsing is the cost, and a line whose only "table" is inline needs none.
        if line.count('"table"') == 1 and ('"table": {' in line or '"table":{' in line):
            continue
        table = jsonl.parse(line, f"{path}, line {number}").get("table")
        if isinstance(table, str) and table:
            names[path.parent / table] = None
    return list(names)
