"""Pooled accuracies, and the interval of a lead over a shortcut."""

import numpy as np
import pandas as pd
import pytest

from tabenc.analysis import accuracy
from tabenc.analysis.intervals import difference_of


def test_the_hard_examples_of_all_are_pooled():
    scores = pd.DataFrame(
        {"test_set": [*"abc"], "hard_accuracy": [100, 0, np.nan], "hard_n": [30, 10, 0]}
    ).assign(label="x", encoding="x", variant="", seed=0, accuracy=50, n=40, shortened=0)
    scores = scores.assign(shortcut=25, still_improving=False)
    (row,) = accuracy.accuracies(scores, [*"abc"], []).itertuples()
    assert (row.hard_accuracy, row.hard_n) == (75, 40)
    (row,) = accuracy.accuracies(scores.assign(limit_baseline=0), ["c"], []).itertuples()
    assert np.isnan(row.hard_accuracy) and row.hard_n == 0


def test_the_interval_of_a_lead_is_that_of_statpsych():
    """The example of its `ci.prop.ps`, by one of the method's authors."""
    model, rule = np.repeat([[0, 0, 1, 1], [0, 1, 0, 1]], [12, 4, 26, 6], axis=1)
    assert difference_of([model], [rule == 1])[1:3] == pytest.approx((25.48067, 62.51933))


@pytest.mark.parametrize(
    ("n", "wins", "losses", "most"),
    [(50, 0.1, 0.1, 0.98), (300, 0.2, 0.05, 0.97), (100, 0.02, 0, 1)],
)
def test_the_interval_of_a_lead_covers_the_truth(n, wins, losses, most):
    """Where the two hardly ever differ, it is cautious."""
    draws, covered = np.random.default_rng(0), 0
    for kinds in draws.choice(3, (2000, n), p=[wins, losses, 1 - wins - losses]):
        low, high = difference_of([(kinds != 1).astype(float)], [kinds != 0])[1:3]
        covered += low <= 100 * (wins - losses) <= high
    assert 0.935 < covered / 2000 <= most
