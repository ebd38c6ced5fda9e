"""Shortcuts: simple rules that answer without doing the task, and that a model must beat."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from tabenc.core.table import Example, Table
from tabenc.data.synthetic.baseline import answers_ignoring_limit, limits_after_where
from tabenc.scoring import query_rules
from tabenc.scoring.constant import answer_labels, best_constant
from tabenc.scoring.metrics import Metric
from tabenc.scoring.taught import Taught
from tabenc.scoring.word_overlap import word_overlap

Rule = Callable[[Table, str], list[str] | None]  # None where it does not apply to the question
Guesses = dict[str, list[list[str] | None]]  # each rule's answer to each example
RULES: dict[str, Rule] = {
    "ignore WHERE": query_rules.ignore_where,
    "guess the column": query_rules.guess_column,
    "seek anywhere": query_rules.seek_anywhere,
    "seek in one column": query_rules.seek_in_one_column,
    "word overlap": word_overlap,
}
IGNORE_LIMIT, GUESS_VALUE, ONE_ANSWER = "ignore LIMIT", "guess the value", "one answer for all"


def guesses(examples: Sequence[Example], taught: Taught) -> Guesses:
    """The answers of each rule that reads the question, and applies to any of these.

    If training has LIMIT after WHERE, ignoring that is no shortcut: it is the rest of the task,
    done right. Guessing the value is one only if it works in training, which alone could teach it.
    """
    rules = dict(RULES)
    if limits_after_where(examples) and not taught.limits:
        rules[IGNORE_LIMIT] = answers_ignoring_limit
    if any(query_rules.is_lookup(e.table, e.question) for e in examples) and taught.guessing_values:
        rules[GUESS_VALUE] = query_rules.guess_value
    every = {name: [rule(e.table, e.question) for e in examples] for name, rule in rules.items()}
    return {name: own for name, own in every.items() if any(one is not None for one in own)}


class Shortcuts(NamedTuple):
    """How the rules fare on one test set, under one metric."""

    verdicts: dict[str, np.ndarray]  # of each rule that applies, on each example
    hard: np.ndarray  # for each example, whether every rule gets it wrong

    @classmethod
    def of(
        cls,
        examples: Sequence[Example],
        answers: Mapping[str, Sequence[list[str] | None]],
        metric: Metric,
    ) -> "Shortcuts":
        """The verdicts on those rules' answers, and on the best constant answer."""
        answers = {**answers, ONE_ANSWER: [best_constant(examples, metric)] * len(examples)}
        verdicts = {
            name: np.array(
                [a is not None and metric(e, a) for e, a in zip(examples, own, strict=True)]
            )
            for name, own in answers.items()
        }
        solved = np.any([one == 1 for one in verdicts.values()], axis=0)
        # Among a few labels, always giving another one would solve much of what is left.
        return cls(verdicts, ~solved & (answer_labels(examples) is None))

    @property
    def accuracies(self) -> dict[str, float]:
        return {name: 100 * one.sum().item() / len(one) for name, one in self.verdicts.items()}

    @property
    def best(self) -> str:
        """The name of the most accurate rule."""
        return max(self.verdicts, key=lambda name: self.verdicts[name].sum())

    def beside(self, correct: Sequence[float]) -> dict[str, float | str | None]:
        """The shortcut's accuracy, and the accuracy of these verdicts on the hard examples."""
        on_hard, best = np.asarray(correct)[self.hard], self.best
        return {
            "shortcut": self.accuracies[best],
            "hard_accuracy": 100 * on_hard.sum().item() / len(on_hard) if len(on_hard) else None,
            "hard_n": len(on_hard),
            "shortcut_rule": best,
        }
