"""WikiSQL (Zhong, Xiong and Socher, 2017). An answer is the result of the question's SQL."""

import operator
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from tabenc.core.errors import TabencError
from tabenc.core.table import Example, Selection, Table
from tabenc.data import jsonl
from tabenc.data.datasets.release import Release
from tabenc.data.tables.cells import from_lists
from tabenc.selection.operations import first_number, operate

OPERATIONS = ("none", "maximum", "minimum", "count", "sum", "average")  # by WikiSQL's numbers
COMPARISONS = (operator.eq, operator.gt, operator.lt)


def read_wikisql(path: Path, splits: Sequence[str]) -> dict[str, list[Example]]:
    pattern = rf"(?:{'|'.join(splits)})(?:\.tables)?\.jsonl"
    release = Release(path, pattern, anchor=f"{splits[0]}.tables.jsonl")
    return {split: list(_examples(release, split)) for split in splits}


def _examples(release: Release, split: str) -> Iterator[Example]:
    tables = {}
    try:
        for place, line in release.lines(f"{split}.tables.jsonl"):
            given = jsonl.parse(line, place)
            tables[given["id"]] = from_lists(given["header"], given["rows"], place), given["types"]
        for index, (place, line) in enumerate(release.lines(f"{split}.jsonl")):
            given = jsonl.parse(line, place)
            table, types = tables[given["table_id"]]
            selection = _selection(table, types, given["sql"])
            name, answers = f"wikisql-{split}-{index}", _result(table, types, selection)
            yield Example(name, table, given["question"], answers, selection=selection)
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise TabencError(
            f"{place}: not a line of WikiSQL ({error!r}); give the release as published"
        ) from None


def _selection(table: Table, types: list[str], sql: dict[str, Any]) -> Selection:
    """The cells that one of WikiSQL's queries selects, and its operation."""
    rows = list(range(len(table.rows)))
    for index, comparison, text in sql["conds"]:
        column, holds = int(index), COMPARISONS[int(comparison)]
        wanted = _value(str(text), types[column])
        values = ((row, _value(table.rows[row][column], types[column])) for row in rows)
        rows = [
            row for row, value in values if None not in (value, wanted) and holds(value, wanted)
        ]
    return Selection(OPERATIONS[int(sql["agg"])], int(sql["sel"]), tuple(rows))


def _result(table: Table, types: list[str], selection: Selection) -> list[str]:
    """The query's result. The least or greatest of a column of text is so in alphabetical order."""
    operation, column, rows = selection
    kind = types[column] if operation in ("minimum", "maximum") else "real"
    return operate(operation, [table.rows[row][column] for row in rows], partial(_value, kind=kind))


def _value(text: str, kind: str) -> Any:
    return first_number(text) if kind == "real" else text.lower()
