"""Differences between runs on one test set, with the luck of training and of the examples."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from tabenc.analysis import intervals, luck, roles
from tabenc.analysis.clusters import DesignEffects
from tabenc.analysis.intervals import ALPHA, LADDER, Alpha, Estimate, Reach
from tabenc.scoring.scored_study import FINISHED, ScoredStudy, where

COLUMNS = ["first", "second", "value", "low", "high"]
LEAD = ["lead", "lead_low", "lead_high", "learnt"]
Outcomes = dict[str, np.ndarray]  # as `ScoredStudy.outcomes` gives them


def untrained(scored: ScoredStudy, experiment: str) -> list[str]:
    """The labels of the experiment's models that were not trained, and so have no luck."""
    settings, runs = scored.study.experiments[experiment], scored.study.runs(experiment)
    variants = {variant for variant in settings.variants if settings.at(variant).zero_shot}
    return sorted({run.label for run in runs if run.variant in variants})


class Scores:
    """A score in percent for each of some runs, whose only error is the luck of training."""

    def __init__(self, runs: luck.Runs, percent: np.ndarray) -> None:
        self.runs, self.percent, self.luck = runs, percent, runs.luck(percent)
        self.values = runs.means @ percent  # each label's mean

    def test(
        self, weights: np.ndarray, most: float = 100, misfit: tuple[float, float] = (0, 1)
    ) -> Estimate:
        """A sum of the runs' scores with weights that add up to 0, and its interval and test.

        It cannot exceed `most` points. `misfit` is as in `Luck.of_contrast`.
        """
        value = weights[None] @ self.percent
        ladder = self.luck.of_contrast(weights, LADDER, misfit).plus(self.examples_of(weights))
        reach = Reach(ladder.below[LADDER == ALPHA], ladder.above[LADDER == ALPHA])
        limits = [column.item() for column in reach.around(value, -most, most).values()]
        over, p = self.runs.resampled(weights).item(), intervals.p_values(value, ladder).item()
        return Estimate._make([*limits, over, np.count_nonzero(weights), p])

    def examples_of(self, weights: np.ndarray) -> Reach:
        """The reach of that sum over the examples, at each rate of LADDER."""
        return Reach(np.zeros(1), np.zeros(1))


class Comparisons(Scores):
    """The verdicts of some runs on a test set, or on each part of ALL, paired by example.

    Each of `sets` has `correct`, with a row for each of the runs, and `shortcut`. It may have
    `table`, by which the examples are clustered.
    """

    def __init__(self, runs: luck.Runs, sets: Sequence[Outcomes]) -> None:
        self.sets = sets
        self.by_set = 100 * np.stack([one["correct"].mean(axis=1) for one in sets], axis=1)
        super().__init__(runs, self.by_set.mean(axis=1))

    @classmethod
    def of(cls, scored: ScoredStudy, experiment: str, test_set: str) -> "Comparisons":
        parts = roles.parts(scored.study.experiments[experiment], test_set)
        sets = [scored.outcomes(experiment, part) for part in parts]
        table = pd.DataFrame({key: sets[0][key] for key in ("label", "seed")})
        table = table.merge(where(scored.runs, experiment=experiment, status=FINISHED), "left")
        return cls(
            luck.Runs(table, scored.factors(experiment), untrained(scored, experiment)), sets
        )

    def on(self, members: np.ndarray) -> "Comparisons":
        """The same runs on some of the examples of the only set."""
        (whole,) = self.sets
        keys = whole.keys() & {"correct", "shortcut", "table"}
        return Comparisons(self.runs, [{key: whole[key][..., members] for key in keys}])

    def beside(self, verdicts: np.ndarray) -> "Comparisons":
        """The same, with these verdicts on the only set in the place of the shortcut's."""
        (whole,) = self.sets
        return Comparisons(self.runs, [whole | {"shortcut": verdicts}])

    @property
    def sizes(self) -> list[int]:
        return [one["correct"].shape[1] for one in self.sets]

    @property
    def design_effects(self) -> list[np.ndarray]:
        """For each set, that of each label's accuracy."""
        return [effects.of_means()[:-1] for *_, effects in self._moments]

    def pairs(self) -> pd.DataFrame:
        """COLUMNS for each pair of labels, once."""
        first, second = np.triu_indices(len(self.values), 1)
        labels = np.array(self.runs.labels, object)
        names = {"first": labels[first], "second": labels[second]}
        return pd.DataFrame(names | self.between(first, second))

    def between(
        self, first: np.ndarray, second: np.ndarray, alpha: float = ALPHA
    ) -> dict[str, np.ndarray]:
        """The `value`, `low` and `high` of each label of `first` minus that of `second`.

        A label is given by its place in `runs.labels`.
        """
        own = self.luck.of_means(self.runs.means, alpha)
        reach = self.over_examples(first, second, alpha)
        reach = reach.plus(Reach(own.below[first], own.above[first]))
        reach = reach.plus(Reach(own.above[second], own.below[second]))
        return reach.around(self.values[first] - self.values[second], -100, 100)

    @property
    def shortcut(self) -> float:
        """The shortcut's accuracy."""
        return 100 * float(np.mean([one["shortcut"].mean() for one in self.sets]))

    @property
    def lead(self) -> np.ndarray:
        """Each label's accuracy minus the shortcut's."""
        return self.values - self.shortcut

    def over_shortcut(self, alpha: Alpha = ALPHA) -> Reach:
        """The reach of each label's lead."""
        return self.luck.of_means(self.runs.means, alpha).plus(self._examples_over_shortcut(alpha))

    def _examples_over_shortcut(self, alpha: Alpha = ALPHA) -> Reach:
        labels = np.arange(len(self.values))
        return self.over_examples(labels, np.full_like(labels, len(labels)), alpha)

    def leads(self) -> pd.DataFrame:
        """LEAD for each label: its lead over the shortcut, and whether it has learnt.

        Many labels are tested, so a lead whose interval lies above zero need not count as learnt.
        Those that pass must pass again beside the runs of those that did not.
        """
        found = self.over_shortcut().around(self.lead, -100, 100)
        p = intervals.p_values(self.lead, self.over_shortcut(LADDER))
        p = np.where(self.lead > 0, p / 2, 1 - p / 2)
        passed = intervals.discoveries(p) & (found["low"] > 0)
        # These examples may have been hard for the shortcut.
        shortcut_at_most = self.shortcut + self._examples_over_shortcut().below.max()
        p = np.maximum(p, self.luck.by_chance(shortcut_at_most, ordinary=~passed))
        learnt = passed & intervals.discoveries(p)
        columns = dict(zip(LEAD, [*found.values(), learnt], strict=True))
        return pd.DataFrame(columns, self.runs.labels)

    def examples_of(self, weights: np.ndarray) -> Reach:
        used = np.flatnonzero(weights)
        sets = []
        for one in self.sets:
            apart = weights[used] @ one["correct"][used]
            reach = intervals.of_differences(apart.sum(), apart @ apart, len(apart), LADDER)
            sets.append(
                reach.times(np.sqrt(DesignEffects(apart[None], one.get("table")).of_means()))
            )
        return intervals.mean_of_sets(sets)

    def over_examples(self, first: np.ndarray, second: np.ndarray, alpha: Alpha = ALPHA) -> Reach:
        """The reach of differences between labels, over the examples alone.

        The shortcut counts as a label after the last.
        """
        return intervals.mean_of_sets(
            [
                intervals.of_differences(
                    totals[first] - totals[second],
                    products[first, first] + products[second, second] - 2 * products[first, second],
                    examples,
                    alpha,
                ).times(np.sqrt(effects.of_differences(first, second)))
                for totals, products, examples, effects in self._moments
            ]
        )

    @cached_property
    def _moments(self) -> list[tuple[np.ndarray, np.ndarray, int, DesignEffects]]:
        """For each set: the sums of the labels' verdicts, their products, number and effects."""
        found = []
        for one in self.sets:
            rows = np.vstack([self.runs.means @ one["correct"], one["shortcut"]])
            effects = DesignEffects(rows, one.get("table"))
            found.append((rows.sum(axis=1), rows @ rows.T, rows.shape[1], effects))
        return found
