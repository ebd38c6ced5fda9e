"""One test set of an experiment, and the runs' answers on it."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np

from tabenc.config.experiment import Experiment, RunId
from tabenc.config.folder import Folder
from tabenc.config.sources import Source, Synthetic
from tabenc.data.examples import read_examples
from tabenc.data.predictions import Prediction, read_predictions
from tabenc.data.synthetic import Generator, limit_baseline, template_of
from tabenc.scoring.constant import answer_labels
from tabenc.scoring.leaks import identities
from tabenc.scoring.metrics import METRICS, multiset, pair
from tabenc.scoring.reachable import reachable
from tabenc.scoring.scored_study import METADATA_KEY
from tabenc.scoring.seen import Seen
from tabenc.scoring.shortcuts import Guesses, Shortcuts, guesses


class TestSet:
    def __init__(
        self, folder: Folder, experiment: str, settings: Experiment, name: str, seen: Seen
    ) -> None:
        self.folder = folder
        self.seen = seen
        self.name = name
        self.source = settings.data.test[name]
        self.path = folder.test_set(experiment, name)
        self.examples = read_examples(self.path)
        self.metrics = {metric: METRICS[metric] for metric in settings.metrics}
        self.baselines = {
            name: limit_baseline(self.examples, metric) for name, metric in self.metrics.items()
        }
        original = _unshuffled(settings, name)
        self.original = TestSet(folder, experiment, settings, original, seen) if original else None
        self.twins = self._twins(self.original) if self.original else []

    @cached_property
    def guesses(self) -> Guesses:
        return guesses(self.examples, lambda: self.seen.trained_on_limits)

    @cached_property
    def shortcuts(self) -> dict[str, Shortcuts]:
        """How the rules fare under each metric."""
        return {
            name: Shortcuts.of(self.examples, self.guesses, metric)
            for name, metric in self.metrics.items()
        }

    @cached_property
    def reachable(self) -> dict[str, float]:
        return {name: reachable(self.examples, metric) for name, metric in self.metrics.items()}

    @cached_property
    def leaked(self) -> list[bool]:
        return list(map(self.seen.met.__contains__, identities(self.examples)))

    def without_tables(self) -> Iterator[dict[str, Any]]:
        """What later stages may want of each example."""
        for one, leaked in zip(self.examples, self.leaked, strict=True):
            asked = {"id": one.id, "question": one.question, "answers": one.answers}
            yield asked | {"leaked": leaked, METADATA_KEY: one.metadata or {}}

    def predictions(self, run: RunId) -> list[Prediction]:
        """In the order of the examples."""
        path = self.folder.predictions(run, self.name)
        return [answer for _, answer in pair(self.examples, read_predictions(path), path)]

    def score(
        self, run: RunId, predictions: list[Prediction]
    ) -> tuple[list[dict[str, Any]], list[float]]:
        """A row of scores.csv for each metric, and the first metric's verdict on each example."""
        answers = [prediction.prediction for prediction in predictions]
        verdicts = {
            name: [
                not given.unread and metric(example, given.prediction)
                for example, given in zip(self.examples, predictions, strict=True)
            ]
            for name, metric in self.metrics.items()
        }
        lengths = [one.input_tokens for one in predictions if one.input_tokens is not None]
        shared = self._changes(run, answers) | {
            "test_set": self.name,
            "n": len(answers),
            "shortened": sum(prediction.dropped_rows > 0 for prediction in predictions),
            "cut_answers": sum(prediction.cut for prediction in predictions),
            "unread_answers": sum(prediction.unread for prediction in predictions),
            "leaked": sum(self.leaked),
            "mean_tokens": sum(lengths) / len(lengths) if lengths else None,
        }
        rows = [
            shared
            | {"metric": name, "accuracy": 100 * sum(correct) / len(correct)}
            | {"limit_baseline": self.baselines[name], "reachable": self.reachable[name]}
            | self.shortcuts[name].beside(correct)
            for name, correct in verdicts.items()
        ]
        return rows, next(iter(verdicts.values()))

    def facets(self) -> dict[str, Any]:
        """The arrays of `ScoredStudy.outcomes` that are the same for every run."""
        rules, labels = next(iter(self.shortcuts.values())), answer_labels(self.examples)
        return {
            "shortcut": rules.verdicts[rules.best],
            "template": self._templates(),
            "rows": [len(example.table.rows) for example in self.examples],
            "columns": [len(example.table.header) for example in self.examples],
            **({"answer": labels} if labels else {}),
            **self._parts(),
        }

    def _parts(self) -> dict[str, Any]:
        """For a test of larger tables: its longer answers, and the shortcut of each part."""
        if not self.seen.has_smaller_tables(self.examples):
            return {}
        longest = self.seen.longest_answer()
        longer = np.array([len(example.answers) > longest for example in self.examples])
        verdicts, names = np.zeros(len(longer)), np.full(len(longer), "", object)
        for part in filter(np.any, (~longer, longer)):
            rules = Shortcuts.of(
                list(compress(self.examples, part)),
                {name: list(compress(given, part)) for name, given in self.guesses.items()},
                next(iter(self.metrics.values())),
            )
            verdicts[part], names[part] = rules.verdicts[rules.best], rules.best
        return {
            "longest_in_training": longest,
            "longer": longer,
            "part_shortcut": verdicts,
            "part_rule": names.astype(str),
        }

    def _templates(self) -> list[str]:
        """Of each example. In a file, only the built-in ones can be told, by their form."""
        if isinstance(self.source, Synthetic):
            return list(map(Generator(self.source).template, range(len(self.examples))))
        return [template_of(example.question) or "" for example in self.examples]

    def _twins(self, original: "TestSet") -> list[tuple[int, int]]:
        """Where each question is, here and there, unless the shuffle changed its right answer."""
        places = {example.id: index for index, example in enumerate(original.examples)}
        return [
            (index, places[example.id])
            for index, example in enumerate(self.examples)
            if example.id in places
            and example.question == original.examples[places[example.id]].question
            and multiset(example, original.examples[places[example.id]].answers)
        ]

    def _changes(self, run: RunId, answers: list[list[str]]) -> dict[str, Any]:
        if not (self.original and self.twins):
            return {}
        before = self.original.predictions(run)
        changed = sum(
            not multiset(replace(self.examples[here], answers=answers[here]), before[there][0])
            for here, there in self.twins
        )
        compared = len(self.twins)
        return {
            "original": self.original.name,
            "compared": compared,
            "changed": 100 * changed / compared,
        }


def _unshuffled(settings: Experiment, name: str) -> str | None:
    """The test set that has the same questions as this one, and is not shuffled."""

    def questions(source: Source) -> dict[str, Any]:
        # The seed also chooses the questions, unless a file or a data set is used whole.
        whole = not isinstance(source, Synthetic) and not (source.n or source.lookups)
        return source.model_dump(exclude={"shuffle", "seed"} if whole else {"shuffle"})

    tests = settings.data.test
    if tests[name].shuffle is None:
        return None
    plain = (other for other in tests if tests[other].shuffle is None)
    return next(
        (other for other in plain if questions(tests[other]) == questions(tests[name])), None
    )
