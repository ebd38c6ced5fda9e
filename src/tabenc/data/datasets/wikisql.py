"""WikiSQL (Zhong, Xiong and Socher, 2017). An answer is the result of the question's SQL."""

import operator
import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any

from tabenc.core.errors import TabencError
from tabenc.core.table import Example, Table
from tabenc.data import jsonl
from tabenc.data.datasets.release import Release
from tabenc.data.tables.cells import from_lists

AGGREGATES = (None, "max", "min", "count", "sum", "avg")
COMPARISONS = (operator.eq, operator.gt, operator.lt)
_NUMBER = re.compile(r"[+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d{1,3})?", re.ASCII | re.IGNORECASE)
_DECIMAL_COMMA = re.compile(r"[+-]?(?:0,\d+|\d+,(?:\d{1,2}|\d{4,}))")  # 35,3 but not 35,300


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
            answers = execute(table, types, given["sql"])
            yield Example(f"wikisql-{split}-{index}", table, given["question"], answers)
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise TabencError(
            f"{place}: not a line of WikiSQL ({error!r}); give the release as published"
        ) from None


def execute(table: Table, types: list[str], sql: dict[str, Any]) -> list[str]:
    """The result of one of WikiSQL's queries. A cell keeps the table's own spelling."""
    rows = table.rows
    for index, comparison, text in sql["conds"]:
        column, holds = int(index), COMPARISONS[int(comparison)]
        wanted = _value(str(text), types[column])
        values = ((row, _value(row[column], types[column])) for row in rows)
        rows = [
            row for row, value in values if None not in (value, wanted) and holds(value, wanted)
        ]
    column, aggregate = int(sql["sel"]), AGGREGATES[int(sql["agg"])]
    cells = [row[column] for row in rows]
    return cells if aggregate is None else [_aggregate(aggregate, cells, types[column])]


def _value(text: str, kind: str) -> Any:
    if kind != "real":
        return text.lower()
    number = _NUMBER.search(text.replace(",", "." if _DECIMAL_COMMA.fullmatch(text) else ""))
    return Decimal(number[0]) if number else None


def _aggregate(name: str, cells: list[str], kind: str) -> str:
    if name == "count":
        return str(len(cells))
    kind = kind if name in ("max", "min") else "real"
    values = {i: value for i, cell in enumerate(cells) if (value := _value(cell, kind)) is not None}
    if not values:
        return "none"
    if name in ("max", "min"):
        return cells[(max if name == "max" else min)(values, key=values.__getitem__)]
    result = sum(values.values()) / (len(values) if name == "avg" else 1)
    return str(int(result)) if result == int(result) else repr(float(result))
