"""The rule that answers a question in words from the cells and the column that it names."""

import re
from functools import lru_cache
from statistics import mean

import snowballstemmer

from tabenc.core.table import Table
from tabenc.data.synthetic.sql import is_query
from tabenc.scoring.metrics import value_of

_COUNT = re.compile(r"\bhow many\b|\btotal number\b", re.IGNORECASE)
_WORD = re.compile(r"\w+")
_stem = lru_cache(maxsize=2**16)(snowballstemmer.stemmer("english").stemWord)


def word_overlap(table: Table, question: str) -> list[str] | None:
    """The cells whose rows and column name overlap most with the question, or their aggregate."""
    if is_query(question) or not table.rows:
        return None
    asked = _stems(question)
    text = f" {' '.join(asked)} "

    def quoted(cell: str) -> int:
        own = _stems(cell)
        return len(own) if f" {' '.join(own)} " in text else 0

    def named(column: int) -> tuple[float, int]:
        """The share of its name that the question has and, to break ties, how early."""
        name = _stems(table.header[column])
        places = [asked.index(word) for word in name if word in asked]
        return len(places) / max(len(name), 1), -min(places, default=0)

    overlaps = [sum(map(quoted, row)) for row in table.rows]
    most = max(overlaps)
    rows = [row for row, overlap in zip(table.rows, overlaps, strict=True) if overlap == most]
    unquoted = [column for column, cell in enumerate(rows[0]) if not quoted(cell)]
    column = max(unquoted or range(len(table.header)), key=named)
    return _aggregated([row[column] for row in rows], question, table.header[column])


def _aggregated(cells: list[str], question: str, column: str) -> list[str]:
    """The result of the aggregate that the question names, or else the cells."""
    if _COUNT.search(question):
        return [str(len(cells))]
    filled = [cell for cell in cells if cell]
    numbers = [value[0] for value in map(value_of, filled) if not isinstance(value, str)]
    if len(filled) < 2 or len(numbers) < len(filled):
        return cells
    results = {
        "highest": filled[numbers.index(max(numbers))],
        "lowest": filled[numbers.index(min(numbers))],
        "average": str(float(mean(numbers))),
        **dict.fromkeys(("total", "sum"), str(sum(numbers))),
    }
    # In "Total points", the word is part of a name.
    words = set(_WORD.findall(question.lower())) - set(_WORD.findall(column.lower()))
    return next(([result] for word, result in results.items() if word in words), cells)


@lru_cache(maxsize=2**16)
def _stems(text: str) -> tuple[str, ...]:
    return tuple(map(_stem, _WORD.findall(text.lower())))
