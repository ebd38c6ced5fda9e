"""One test set of an experiment, and the runs' answers on it."""

from collections.abc import Iterator, Sequence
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
from tabenc.data.shuffle import may_depend_on_order
from tabenc.data.synthetic import Generator, limit_baseline, template_of
from tabenc.scoring.baselines import read_baseline
from tabenc.scoring.constant import answer_labels
from tabenc.scoring.leaks import identities, table_numbers
from tabenc.scoring.metrics import METRICS, Metric, multiset, pair
from tabenc.scoring.reachable import reachable
from tabenc.scoring.replies import read_again
from tabenc.scoring.scored_study import METADATA_KEY, WHOLE
from tabenc.scoring.seen import Seen
from tabenc.scoring.shortcuts import Guesses, Shortcuts, guesses
from tabenc.tokens.free_text import READINGS


class TestSet:
    """With `whole`, only those examples count: the ones that every level of T read whole."""

    def __init__(
        self,
        folder: Folder,
        experiment: str,
        settings: Experiment,
        name: str,
        seen: Seen,
        whole: Sequence[bool] | None = None,
    ) -> None:
        self.folder, self.settings, self.seen = folder, settings, seen
        self.stored_as, self.name = name, name if whole is None else name + WHOLE
        self.source = settings.data.test[name]
        self._asked = read_examples(folder.test_set(experiment, name))
        self._counted = [True] * len(self._asked) if whole is None else whole
        self.examples = list(compress(self._asked, self._counted))
        self.metrics = {metric: METRICS[metric] for metric in settings.metrics}
        self.ignoring_limit = {
            name: limit_baseline(self.examples, metric) for name, metric in self.metrics.items()
        }
        original = _unshuffled(settings, name) if whole is None else None
        self.original = TestSet(folder, experiment, settings, original, seen) if original else None
        self.twins = self._twins(self.original) if self.original else []

    @cached_property
    def guesses(self) -> Guesses:
        return guesses(self.examples, self.seen.taught)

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
        path, reading = (
            self.folder.predictions(run, self.stored_as),
            READINGS[self.settings.reading],
        )
        pairs = compress(pair(self._asked, read_predictions(path), path), self._counted)
        return [read_again(example, given, reading) for example, given in pairs]

    def verdicts(self, predictions: Sequence[Prediction], metric: Metric) -> list[float]:
        pairs = zip(self.examples, predictions, strict=True)
        return [not given.unread and metric(example, given.prediction) for example, given in pairs]

    def score(
        self, run: RunId, predictions: list[Prediction]
    ) -> tuple[list[dict[str, Any]], list[float]]:
        """A row of scores.csv for each metric, and the first metric's verdict on each example."""
        answers = [prediction.prediction for prediction in predictions]
        verdicts = {name: self.verdicts(predictions, one) for name, one in self.metrics.items()}
        shared = self._changes(run, answers) | {
            "test_set": self.name,
            "n": len(answers),
            "shortened": sum(prediction.dropped_rows > 0 for prediction in predictions),
            "cut_answers": sum(prediction.cut for prediction in predictions),
            "unread_answers": sum(prediction.unread for prediction in predictions),
            "leaked": sum(self.leaked),
            "mean_tokens": _mean([one.input_tokens for one in predictions]),
            "mean_reply_tokens": _mean([one.output_tokens for one in predictions]),
        }
        rows = [
            shared
            | {"metric": name, "accuracy": 100 * sum(correct) / len(correct)}
            | {"limit_baseline": self.ignoring_limit[name], "reachable": self.reachable[name]}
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
            **(
                {}
                if isinstance(self.source, Synthetic)
                else {"table": table_numbers(self.examples)}
            ),
            **({"answer": labels} if labels else {}),
            **self._parts(),
            **self._baselines(),
        }

    def _baselines(self) -> dict[str, Any]:
        """The names of the other systems that answer this set, and their verdicts."""
        metric, found = next(iter(self.metrics.values())), {}
        for name, files in self.settings.baselines.items():
            if file := files.get(self.stored_as):
                found[name] = self.verdicts(read_baseline(file, self.examples), metric)
        return {"baseline": list(found), "baseline_correct": list(found.values())} if found else {}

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
            indices = compress(range(len(self._asked)), self._counted)
            return list(map(Generator(self.source).template, indices))
        return [template_of(example.question) or "" for example in self.examples]

    def _twins(self, original: "TestSet") -> list[tuple[int, int]]:
        """Where each question is, here and there, unless the shuffle changed its right answer."""
        places = {example.id: index for index, example in enumerate(original.examples)}
        return [
            (index, places[example.id])
            for index, example in enumerate(self.examples)
            if example.id in places
            and not may_depend_on_order(example, str(self.source.shuffle))  # so it was not shuffled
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


def _mean(counts: list[int | None]) -> float | None:
    known = [count for count in counts if count is not None]
    return sum(known) / len(known) if known else None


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
