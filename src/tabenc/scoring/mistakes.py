"""The kind of each wrong answer. docs/shortcuts.md defines them."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from enum import StrEnum
from functools import cached_property

import numpy as np

from tabenc.core.table import Example, Table
from tabenc.data.predictions import Prediction
from tabenc.scoring.constant import answer_labels
from tabenc.scoring.metrics import Value, loose_value_of, value_of
from tabenc.scoring.query_rules import selected_cells


class Mistake(StrEnum):
    WRONG_COLUMN = "right row, wrong column"
    WRONG_ROW = "right column, wrong row"
    AMBIGUOUS = "ambiguous cells"
    OTHER_CELLS = "other cells"
    MISSING = "values missing"
    REPEATED = "values repeated"
    EXTRA = "extra values"
    NO_CELL = "text that is no cell"
    WRONG_RESULT = "wrong result"
    NO_ANSWER = "no answer"
    REFUSED = "right values, refused"


KINDS = ["", *Mistake]  # a stored verdict is a place in this list, so 0 is a right answer
_COMPUTES = re.compile(r"\b(?:how many|number of|count|sum|total|average|avg)\b")


class Mistakes:
    """Tells the kinds of mistake on one test set. Runs often share a wrong answer, so it caches."""

    def __init__(self, examples: Sequence[Example], metric: str) -> None:
        tables = {id(one.table): Cells(one.table, metric) for one in examples}
        are_labels = answer_labels(examples) is not None
        self._answers = [RightAnswer(one, tables[id(one.table)], are_labels) for one in examples]
        self._known: dict[tuple[int, tuple[str, ...]], int] = {}

    def of_run(self, predictions: Sequence[Prediction], correct: np.ndarray) -> np.ndarray:
        """For each example, the place of its kind in KINDS."""
        places = np.zeros(len(predictions), np.int8)
        wrong = np.flatnonzero(np.less(correct, 1)).tolist()
        places[wrong] = [self._of_answer(index, predictions[index]) for index in wrong]
        return places

    def _of_answer(self, index: int, given: Prediction) -> int:
        if given.unread:
            return KINDS.index(Mistake.NO_ANSWER)
        if (key := (index, tuple(given.prediction))) not in self._known:
            self._known[key] = KINDS.index(self._answers[index].mistake(given.prediction))
        return self._known[key]


class Cells:
    """A table's cells as the values that a metric compares."""

    def __init__(self, table: Table, metric: str) -> None:
        self.table = table
        self.read = loose_value_of if metric == "wtq" else value_of
        self.ignores_repeats = metric in ("set", "wtq")

    @cached_property
    def columns(self) -> list[list[Value]]:
        width = len(self.table.header)
        return [[self.read(row[column]) for row in self.table.rows] for column in range(width)]

    @cached_property
    def values(self) -> set[Value]:
        """All that the table holds, with its header."""
        return set(map(self.read, self.table.header)).union(*self.columns)

    def counted(self, values: Iterable[Value]) -> Counter[Value]:
        return Counter(set(values) if self.ignores_repeats else values)


class RightAnswer:
    """An example's right answer, and where it stands in the table."""

    def __init__(self, example: Example, cells: Cells, is_label: bool) -> None:
        self.example = example
        self.cells = cells
        self.is_label = is_label
        self.values = cells.counted(map(cells.read, example.answers))

    def mistake(self, prediction: list[str]) -> Mistake:
        """The kind of a prediction that the metric finds wrong."""
        given, right = self.cells.counted(map(self.cells.read, prediction)), self.values
        if given.items() == right.items():
            return Mistake.REFUSED
        if not any(text.strip() for text in prediction):
            return Mistake.NO_ANSWER
        if not (wrong := given.keys() - right.keys()):
            return Mistake.REPEATED if given - right else Mistake.MISSING
        if self._is_a_result:
            return Mistake.EXTRA if given >= right else Mistake.WRONG_RESULT
        if not wrong <= self.cells.values:
            return Mistake.NO_CELL
        if given >= right:
            return Mistake.EXTRA
        kinds = {self._origin(given, wrong, *place) for place in self._places}
        return Mistake.AMBIGUOUS if len(kinds) > 1 else next(iter(kinds), Mistake.OTHER_CELLS)

    def _origin(
        self, given: Counter[Value], wrong: set[Value], rows: list[int], column: int
    ) -> Mistake:
        """Where the wrong values come from, if the right ones are in these rows of that column."""
        in_right_rows = [[cells[row] for row in rows] for cells in self.cells.columns]
        if wrong.issubset(self.cells.columns[column]):
            is_another_column = any(
                wrong.issubset(cells) and given <= Counter(cells) for cells in in_right_rows
            )
            return Mistake.AMBIGUOUS if is_another_column else Mistake.WRONG_ROW
        return Mistake.WRONG_COLUMN if wrong <= set().union(*in_right_rows) else Mistake.OTHER_CELLS

    @cached_property
    def _queried(self) -> tuple[list[int], int] | None:
        """The rows and the column that the question selects, if it is a query for the answer."""
        if not (place := selected_cells(self.example.table, self.example.question)):
            return None
        rows, column = place
        found = filter(None, (self.cells.columns[column][row] for row in rows))
        return place if self.cells.counted(found) == self.values else None

    @cached_property
    def _places(self) -> list[tuple[list[int], int]]:
        """The rows and the column of each place where the right answer may stand.

        Without a query, that is any column with all its values. A value that stands there more
        often than in the answer leaves its rows open: a place with them and one without stand
        for all the choices.
        """
        if self._queried:
            return [self._queried]
        places = []
        for column, cells in enumerate(self.cells.columns):
            if (counts := Counter(cells)) >= self.values:
                possible = [row for row, cell in enumerate(cells) if cell in self.values]
                sure = [row for row in possible if counts[cells[row]] == self.values[cells[row]]]
                places += [(possible, column), (sure, column)]
        return places

    @cached_property
    def _is_a_result(self) -> bool:
        """Whether the right answer is worked out, and so equals a cell by chance if at all."""
        in_cells = self.values.keys() <= self.cells.values
        may_be = self.is_label or not in_cells or self._asks_to_compute()
        return may_be and bool(self.values) and not self._queried

    def _asks_to_compute(self) -> bool:
        """Whether the answer is one number, and a word that names no column asks for it."""
        if self.values.total() != 1 or isinstance(next(iter(self.values)), str):
            return False
        asked, in_names = (
            set(_COMPUTES.findall(text.lower()))
            for text in (self.example.question, " | ".join(self.example.table.header))
        )
        return bool(asked - in_names)
