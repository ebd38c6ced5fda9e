"""Intervals over questions that share tables: against a plain jackknife, and by simulation."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

from tabenc.analysis import accuracy, luck
from tabenc.analysis.clusters import DesignEffects
from tabenc.analysis.comparisons import Comparisons

RUNS = luck.Runs(pd.DataFrame({"label": ["a", "b"], "seed": 0}), [], untrained=["a", "b"])


def draw(random, sizes):
    """Two formats' verdicts. Each table suits each format in its own way; both score 50%."""
    tables = np.repeat(np.arange(len(sizes)), sizes)
    chances = special.expit(random.normal(0, 2, (2, len(sizes))))[:, tables]
    return random.random(chances.shape) < chances, tables


def test_the_design_effect_is_the_jackknifes():
    random = np.random.default_rng(0)
    correct, tables = draw(random, random.integers(1, 9, 15))

    def by_leaving_out(values):
        means = np.array([values[tables != one].mean() for one in range(15)])
        variance = 14 / 15 * np.square(means - values.mean()).sum()
        few = (stats.t.ppf(0.975, 14) / stats.t.ppf(0.975, len(values) - 1)) ** 2
        return variance / stats.sem(values) ** 2 * few

    effects = DesignEffects(1.0 * correct, tables)
    assert effects.of_means() == pytest.approx([by_leaving_out(1.0 * row) for row in correct])
    apart = effects.of_differences(np.array([0]), np.array([1]))
    assert apart == pytest.approx([by_leaving_out(1.0 * correct[0] - correct[1])])


@pytest.mark.parametrize("tables", [np.arange(40), np.arange(40) % 3, None])
def test_own_tables_or_only_a_few_change_nothing(tables):
    assert DesignEffects(np.eye(40)[:2], tables).of_means().tolist() == [1, 1]


@pytest.mark.parametrize("sizes", [[10] * 10, [1, 2, 3, 14] * 8])
def test_intervals_hold_their_rate_only_if_they_are_clustered(sizes):
    random, misses = np.random.default_rng(1), {True: [], False: []}
    for _ in range(300):
        correct, tables = draw(random, sizes)
        for clustered, missed in misses.items():
            outcomes = {"correct": correct, "shortcut": correct[0]}
            compared = Comparisons(RUNS, [outcomes | ({"table": tables} if clustered else {})])
            own, pair = accuracy.of_compared(compared), compared.between(*np.array([[0], [1]]))
            missed.append(
                [not x["low"][0] <= true <= x["high"][0] for x, true in ((own, 50), (pair, 0))]
            )
    assert np.mean(misses[True], axis=0).max() <= 0.08 < 0.2 < np.mean(misses[False], axis=0).min()
