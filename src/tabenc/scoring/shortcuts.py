"""Shortcuts: simple rules that answer without doing the task, and that a model must beat."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from tabenc.core.table import Example, Table
from tabenc.data.synthetic.baseline import answers_ignoring_limit, limits_after_where
from tabenc.data.synthetic.sql import is_query, run_untrusted
from tabenc.scoring.metrics import Metric

Rule = Callable[[Table, str], list[str] | None]  # None where it does not apply to the question
IGNORE_WHERE, GUESS_COLUMN, IGNORE_LIMIT = "ignore WHERE", "guess the column", "ignore LIMIT"
WORD_OVERLAP, COMMONEST = "word overlap", "commonest answer"

_QUERY = re.compile(
    r"\s*select\s+(?P<column>\w+)\s+from\s+w(?:\s+where\s(?P<where>.*?))?"
    r"(?:\slimit\s+(?P<limit>\d+))?[\s;]*",
    re.IGNORECASE | re.DOTALL,
)
_COMPARED = re.compile(r"(\w+)\s*(?:[!=<>]|\sin\b)", re.IGNORECASE)
_VALUE = re.compile(r"'([^']*)'|(?<![\w.])(-?\d+(?:\.\d+)?)\b")
_WORD = re.compile(r"\w+")


def ignore_where(table: Table, question: str) -> list[str] | None:
    """A guess at a query's answer that never looks at the rows which its conditions pick."""
    query, names = _QUERY.fullmatch(question), [name.lower() for name in table.header]
    if not query or (selected := query["column"].lower()) not in names:
        return None
    answer = [cell for row in table.rows if (cell := row[names.index(selected)])]
    if (where := query["where"]) and "!=" not in where:
        values = list(dict.fromkeys(text or number for text, number in _VALUE.findall(where)))
        answer = values if _compared(where) == {selected} else answer[: len(values)]
    return answer[: int(query["limit"])] if query["limit"] else answer


def guess_column(table: Table, question: str) -> list[str] | None:
    """A guess that finds the rows which a query picks, but not the column to answer from.

    It takes the first column that no condition is on, unless all are on the selected one.
    """
    query, names = _QUERY.fullmatch(question), [name.lower() for name in table.header]
    if not query or (column := query["column"].lower()) not in names:
        return None
    picked = run_untrusted(table, "SELECT _rowid_" + question[query.end("column") :])
    if picked is None:
        return None
    if (compared := _compared(query["where"] or "")) - {column}:
        column = next((name for name in names if name not in compared), names[0])
    cells = {str(number): row[names.index(column)] for number, row in enumerate(table.rows, 1)}
    return [cells[number] for number in picked if cells.get(number)]


def _compared(where: str) -> set[str]:
    return {name.lower() for name in _COMPARED.findall(where)}


def word_overlap(table: Table, question: str) -> list[str] | None:
    """The cell whose row and whose column name overlap most with the question's words."""
    if is_query(question) or not table.rows:
        return None
    words = _words(question)
    text, said = f" {' '.join(words)} ", set(words)

    def quoted(cell: str) -> int:
        own = _words(cell)
        return len(own) if f" {' '.join(own)} " in text else 0

    def share_said(column: int) -> float:
        name = _words(table.header[column])
        return sum(word in said for word in name) / max(len(name), 1)

    row = max(table.rows, key=lambda cells: sum(map(quoted, cells)))
    columns = [column for column, cell in enumerate(row) if not quoted(cell)]
    return [row[max(columns or range(len(row)), key=share_said)]]


def _words(text: str) -> list[str]:
    return _WORD.findall(text.lower())


def rules_for(
    examples: Sequence[Example],
    validation: Sequence[Example],
    trained_on_limits: Callable[[], bool],
) -> dict[str, Rule]:
    """The rules that may apply to a test set.

    `trained_on_limits` says whether training has LIMIT after WHERE. If so, ignoring that is no
    shortcut: it is the rest of the task, done right.
    """
    rules: dict[str, Rule] = {
        IGNORE_WHERE: ignore_where,
        GUESS_COLUMN: guess_column,
        WORD_OVERLAP: word_overlap,
    }
    if limits_after_where(examples) and not trained_on_limits():
        rules[IGNORE_LIMIT] = answers_ignoring_limit
    if validation:
        answers = Counter(tuple(sorted(example.answers)) for example in validation)
        rules[COMMONEST] = lambda *_: list(answers.most_common(1)[0][0])
    return rules


class Shortcuts(NamedTuple):
    """How the rules fare on one test set, under one metric."""

    verdicts: dict[str, np.ndarray]  # of each rule that applies, on each example
    n: int

    @classmethod
    def of(
        cls, examples: Sequence[Example], rules: Mapping[str, Rule], metric: Metric
    ) -> "Shortcuts":
        verdicts = {}
        for name, rule in rules.items():
            answers = [rule(example.table, example.question) for example in examples]
            if any(answer is not None for answer in answers):
                pairs = zip(examples, answers, strict=True)
                verdicts[name] = np.array([a is not None and metric(e, a) for e, a in pairs])
        return cls(verdicts, len(examples))

    @property
    def accuracies(self) -> dict[str, float]:
        return {name: 100 * right.sum().item() / self.n for name, right in self.verdicts.items()}

    @property
    def best(self) -> str | None:
        """The name of the most accurate rule, if any applies."""
        return max(self.verdicts, key=self.accuracies.__getitem__, default=None)

    @property
    def hard(self) -> np.ndarray:
        """For each example, whether every rule gets it wrong."""
        return ~np.any(
            [np.zeros(self.n, bool), *(one == 1 for one in self.verdicts.values())], axis=0
        )

    def beside(self, correct: Sequence[float]) -> dict[str, float | str | None]:
        """The shortcut's accuracy, and the accuracy of these verdicts on the hard examples."""
        on_hard = np.asarray(correct)[self.hard]
        return {
            "shortcut": self.accuracies[self.best] if self.best else None,
            "hard_accuracy": 100 * on_hard.sum().item() / len(on_hard) if len(on_hard) else None,
            "hard_n": len(on_hard),
            "shortcut_rule": self.best,
        }
