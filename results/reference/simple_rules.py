"""The shortcuts and the scoring, written apart from tabenc's so that they can check it."""

import re

import numpy as np

from tabenc.core.table import Table

QUERY = re.compile(r"SELECT (\w+) FROM w(?: WHERE (\w+) (?:=|IN) \(?(.+?)\)?)?(?: LIMIT (\d+))?")
NUMBER = re.compile(r"-?\d+(?:\.\d+)?")
AGGREGATES = {"highest": max, "lowest": min, "average": np.mean, "total": sum}


def parse(table: Table, question: str) -> tuple[int, int | None, list[str], int | None]:
    """A query's selected column, the column and the values of its condition, and its LIMIT."""
    selected, compared, values, limit = QUERY.fullmatch(question).groups()
    return (
        table.header.index(selected),
        table.header.index(compared) if compared else None,
        values.split(", ") if values else [],
        int(limit) if limit else None,
    )


def seek_anywhere(table: Table, question: str) -> list[str]:
    """The selected column of the rows that hold one of the query's values in any other column.

    If the condition is on the selected column, the values are sought there alone.
    """
    selected, compared, values, limit = parse(table, question)
    others = [column for column in range(len(table.header)) if column != selected]
    sought = [selected] if compared == selected else others
    rows = [row for row in table.rows if not values or any(row[i] in values for i in sought)]
    return [row[selected] for row in rows][:limit]


def seek_in_one_column(table: Table, question: str) -> list[str]:
    """The answer if the condition were on the other column that holds most of its values."""
    selected, compared, values, limit = parse(table, question)

    def held(column: int) -> tuple[int, int]:
        found = [row[column] for row in table.rows if row[column] in values]
        return len(set(found)), len(found)

    others = [column for column in range(len(table.header)) if column != selected]
    sought = selected if compared == selected else max(others, key=held)
    return [row[selected] for row in table.rows if not values or row[sought] in values][:limit]


def seek_beside_a_decoy(table: Table, question: str) -> list[str]:
    """As above, among the columns whose matches all have a decoy in one further column.

    tabenc lacks this rule, which rests on how its decoys are placed.
    """
    selected, _, values, limit = parse(table, question)

    def holds_all(column: int, rows: list[list[str]]) -> bool:
        return {row[column] for row in rows} >= set(values)

    def rank(column: int) -> tuple[bool, bool, int]:
        rest = [row for row in table.rows if row[column] not in values]
        has_decoys = any(holds_all(other, rest) for other in others)
        return holds_all(column, table.rows), has_decoys, -len(rest)

    others = [column for column in range(len(table.header)) if column != selected]
    sought = max(others, key=rank)
    return [row[selected] for row in table.rows if row[sought] in values][:limit]


def guess_the_column(table: Table, question: str) -> list[str]:
    """The right rows' cells in the first other column that holds the fewest decoys."""
    selected, compared, values, limit = parse(table, question)
    right = [i for i, row in enumerate(table.rows) if not values or row[compared] in values][:limit]
    rest = [row for i, row in enumerate(table.rows) if i not in right]

    def decoys(column: int) -> int:
        return len({row[column] for row in rest} & set(values))

    others = [column for column in range(len(table.header)) if column != compared]
    guessed = selected if compared in (None, selected) else min(others, key=decoys)
    return [table.rows[i][guessed] for i in right]


def guess_the_values(table: Table, question: str) -> list[str]:
    """The answer for those values of the condition's column that have a decoy in one other column.

    It reads both columns' names, and only counts the query's values.
    """
    selected, compared, values, limit = parse(table, question)
    if not values:
        return [row[selected] for row in table.rows][:limit]
    count, present = len(set(values)), dict.fromkeys(row[compared] for row in table.rows)
    repeated = [
        [v for v in present if any(row[other] == v != row[compared] for row in table.rows)]
        for other in range(len(table.header))
        if other not in (selected, compared)
    ]
    guessed = min(repeated, key=lambda found: (len(found) < count, abs(len(found) - count)))[:count]
    return [row[selected] for row in table.rows if row[compared] in guessed][:limit]


def stems(text: str) -> list[str]:
    """The words of a text in lower case, without their commonest English endings."""
    words = re.findall(r"\w+", text.lower())
    return [re.sub(r"(?<=[a-z]{3})(ing|ed|es|e|s)$", "", word) for word in words]


def word_overlap(table: Table, question: str) -> list[str]:
    """The cells in the rows that the question quotes most of, or the aggregate that it names."""
    asked = stems(question)

    def quoted(cell: str) -> int:
        words = stems(cell)
        return len(words) if f" {' '.join(words)} " in f" {' '.join(asked)} " else 0

    def named(column: int) -> tuple[float, int]:
        """The share of its name that the question has and, to break ties, how early."""
        name = stems(table.header[column])
        places = [asked.index(word) for word in name if word in asked]
        return len(places) / max(len(name), 1), -min(places, default=0)

    overlaps = [sum(map(quoted, row)) for row in table.rows]
    rows = [row for row, n in zip(table.rows, overlaps, strict=True) if n == max(overlaps)]
    unquoted = [column for column, cell in enumerate(rows[0]) if not quoted(cell)]
    column = max(unquoted or range(len(table.header)), key=named)
    cells = [row[column] for row in rows]
    if re.search("how many|total number", question.lower()):
        return [str(len(cells))]
    values = list(map(value_of, cells))
    numeric = all(isinstance(value, float) for value in values)
    for word, aggregate in AGGREGATES.items():
        if word in question.lower() and numeric:
            return [str(aggregate(values))]
    return cells


def value_of(cell: str) -> float | str:
    """A cell as a number if it is one, and otherwise in lower case."""
    text = cell.strip().lower()
    digits = re.sub(r",(?=\d{3}\b)", "", text)
    return float(digits) if NUMBER.fullmatch(digits) else text


def same(given: list[str], wanted: list[str]) -> bool:
    """Whether two answers have the same values, in any order."""
    return sorted(map(value_of, given), key=repr) == sorted(map(value_of, wanted), key=repr)
