"""The selections that give an example's answer, found from the answer alone."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from decimal import Decimal
from functools import cache
from itertools import combinations
from math import comb
from typing import NamedTuple

import numpy as np

from tabenc.core.table import Selection, Table
from tabenc.selection.operations import NO_RESULT, number_of, plain_value

# A sum or an average is sought among this many subsets of a column, the smallest first, and in the
# whole column. That is every subset of up to 15 numbers.
MOST_SUBSETS = 2**15
MOST_FOUND = 8  # subsets for each column and operation; small numbers add up in many ways


class Choice(NamedTuple):
    """Some rows, of which a selection takes from `least` to `most`."""

    rows: Sequence[int]
    least: int
    most: int

    @classmethod
    def all_of(cls, rows: Sequence[int]) -> "Choice":
        return cls(rows, len(rows), len(rows))


class Way(NamedTuple):
    """The selections of one operation and column that make each of the choices, and no other."""

    operation: str
    column: int
    choices: Sequence[Choice]

    @classmethod
    def of(cls, selection: Selection) -> "Way":
        return cls(selection.operation, selection.column, [Choice.all_of(selection.rows)])

    def smallest(self) -> Selection:
        rows = sorted(row for choice in self.choices for row in choice.rows[: choice.least])
        return Selection(self.operation, self.column, tuple(rows))


def ways_to(
    answers: Sequence[str], table: Table, value_of: Callable[[str], Hashable] = plain_value
) -> Iterator[Way]:
    """The ways to give these answers. Two texts are the same answer if their values are equal.

    A sum or an average of several cells is sought only if there is no other way.
    """
    if not answers:
        yield Way("none", 0, [])
        return
    columns = [
        {row: cell for row, cell in enumerate(cells) if cell.strip()}
        for cells in zip(*table.rows, strict=True)
    ]
    wanted = Counter(map(value_of, answers))
    alone = plain_value(answers[0]) if len(answers) == 1 else None
    found = list(_of_no_cells(alone))
    for column, cells in enumerate(columns):
        holding = defaultdict(list)
        for row, cell in cells.items():
            if (value := value_of(cell)) in wanted:
                holding[value].append(row)
        if all(len(holding[value]) >= count for value, count in wanted.items()):
            choices = [Choice(holding[value], count, count) for value, count in wanted.items()]
            found.append(Way("none", column, choices))
            found += _extremes(column, cells, choices[0].rows) if len(answers) == 1 else ()
        if isinstance(alone, Decimal):
            found += _of_a_number(column, cells, alone)
    yield from found
    if not found and isinstance(alone, Decimal):
        for column, cells in enumerate(columns):
            yield from _totals(column, cells, float(alone))


def _of_no_cells(answer: Decimal | str | None) -> Iterator[Way]:
    if answer == 0:
        yield Way("count", 0, [])
    if answer == NO_RESULT:
        yield from (Way(one, 0, []) for one in ("sum", "average", "minimum", "maximum"))


def _numbers(cells: dict[int, str]) -> dict[int, Decimal]:
    return {row: number for row, cell in cells.items() if (number := number_of(cell)) is not None}


def _extremes(column: int, cells: dict[int, str], holding: Sequence[int]) -> Iterator[Way]:
    """The answer's cell as the least, or the greatest, of any cells that are selected with it."""
    if (answer := number_of(cells[holding[0]])) is None:
        return
    numbers = _numbers(cells)
    greater = [row for row, number in numbers.items() if number > answer]
    less = [row for row, number in numbers.items() if number < answer]
    for operation, others in (("minimum", greater), ("maximum", less)):
        choices = [Choice(holding, 1, len(holding)), Choice(others, 0, len(others))]
        yield Way(operation, column, choices)


def _of_a_number(column: int, cells: dict[int, str], answer: Decimal) -> Iterator[Way]:
    """The answer as a count, or as the sum or the average of cells that hold that very number."""
    if 0 < answer <= len(cells) and answer == int(answer):
        yield Way("count", column, [Choice(list(cells), int(answer), int(answer))])
    if holding := [row for row, cell in cells.items() if number_of(cell) == answer]:
        yield Way("sum", column, [Choice(holding, 1, 1)])
        yield Way("average", column, [Choice(holding, 1, len(holding))])


def _totals(column: int, cells: dict[int, str], answer: float) -> Iterator[Way]:
    numbers = _numbers(cells)
    rows, values = np.array(list(numbers)), np.array(list(numbers.values()), float)
    found: dict[str, list[list[int]]] = {"sum": [], "average": []}
    for subsets in _subsets(len(rows)):
        with np.errstate(invalid="ignore", over="ignore"):  # a cell may say 1e999
            sums = values[subsets].sum(axis=1)
            for operation, results in (("sum", sums), ("average", sums / subsets.shape[1])):
                right = abs(results - answer) <= 1e-12 * abs(answer)
                found[operation] += rows[subsets[right][:MOST_FOUND]].tolist()
    for operation, chosen in found.items():
        yield from (Way(operation, column, [Choice.all_of(one)]) for one in chosen[:MOST_FOUND])


@cache
def _subsets(count: int) -> list[np.ndarray]:
    """Subsets of two or more of so many things, in an array for each size."""
    found, total = [np.arange(count)[None]] * (count > 1), 0
    for size in range(2, count):
        if (total := total + comb(count, size)) > MOST_SUBSETS:
            break
        found.append(np.array(list(combinations(range(count), size)), np.int16))
    return found
