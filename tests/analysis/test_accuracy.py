"""Pooled accuracies, and the interval of a lead over a shortcut."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from tabenc.analysis import accuracy
from tabenc.analysis.comparisons import Comparisons
from tabenc.analysis.intervals import of_differences
from tabenc.analysis.luck import Runs


def lead(model, rule):
    """The lead of a model that was not trained."""
    runs = Runs(pd.DataFrame({"label": ["x"], "seed": 0}), [], untrained=["x"])
    return Comparisons(runs, [{"correct": model[None], "shortcut": rule}]).leads().iloc[0]


def test_the_hard_examples_of_all_are_pooled():
    scores = pd.DataFrame(
        {"test_set": [*"abc"], "hard_accuracy": [100, 0, np.nan], "hard_n": [30, 10, 0]}
    ).assign(label="x", encoding="x", variant="", seed=0, accuracy=50, n=40, shortened=0)
    scores = scores.assign(shortcut=25, convergence="")
    outcomes = {"correct": np.arange(40)[None] < 20, "shortcut": np.arange(40) < 10}
    runs = Runs(scores[["label", "encoding", "variant", "seed"]].head(1), [])
    three, one = (Comparisons(runs, [outcomes] * count) for count in (3, 1))
    (row,) = accuracy.accuracies(scores, [*"abc"], [], three).itertuples()
    assert (row.hard_accuracy, row.hard_n) == (75, 40)
    (row,) = accuracy.accuracies(scores.assign(limit_baseline=0), ["c"], [], one).itertuples()
    assert np.isnan(row.hard_accuracy) and row.hard_n == 0


def test_the_interval_of_a_lead_is_that_of_statpsych():
    """The example of its `ci.prop.ps`, by one of the method's authors."""
    model, rule = np.repeat([[0, 0, 1, 1], [0, 1, 0, 1]], [12, 4, 26, 6], axis=1)
    assert lead(model, rule == 1).tolist()[1:3] == pytest.approx((25.48067, 62.51933))


@pytest.mark.parametrize(
    ("n", "wins", "losses", "most"),
    [(50, 0.1, 0.1, 0.98), (300, 0.2, 0.05, 0.97), (100, 0.02, 0, 1)],
)
def test_the_interval_of_a_lead_covers_the_truth(n, wins, losses, most):
    """Where the two hardly ever differ, it is cautious."""
    apart = np.random.default_rng(0).choice(
        [1, -1, 0], (2000, n), p=[wins, losses, 1 - wins - losses]
    )
    reach = of_differences(apart.sum(axis=1), np.square(apart).sum(axis=1), n)
    _, low, high = reach.around(100 * apart.mean(axis=1), -100, 100).values()
    truth = 100 * (wins - losses)
    assert 0.935 < np.mean((low <= truth) & (truth <= high)) <= most


def test_graded_verdicts_are_paired_and_not_taken_for_right_or_wrong():
    """As F1 gives them: the model is 10 points better on each example, give or take 5."""
    draws = np.random.default_rng(0)
    rule = draws.uniform(0.2, 0.7, 2000)
    model = rule + draws.normal(0.1, 0.05, 2000)
    expected = 100 * np.array(stats.ttest_rel(model, rule).confidence_interval())
    assert lead(model, rule).tolist()[1:3] == pytest.approx(expected, abs=0.06)


@pytest.mark.parametrize("right", [0, 3, 300, 500])
def test_a_model_that_was_not_trained_has_agresti_and_coulls_interval(right):
    scores = pd.DataFrame({"label": ["x"], "encoding": "x", "variant": "", "seed": 0, "n": 500})
    scores = scores.assign(test_set="a", accuracy=right / 5)
    (found,) = accuracy.estimates(scores, ["a"], [], untrained=["x"]).itertuples()
    share = (right + 1.96**2 / 2) / (n := 500 + 1.96**2)
    expected = 100 * (share + np.array([-1.96, 1.96]) * np.sqrt(share * (1 - share) / n)).clip(0, 1)
    assert (found.resampled, found.units) == ("examples", 500)
    assert (found.low, found.high) == pytest.approx(expected, abs=1e-3)


@settings(max_examples=30)
@given(st.lists(st.integers(0, 20), min_size=3, max_size=5), st.integers(1, 3))
def test_an_accuracy_lies_within_its_interval_and_that_within_0_and_100(right, sets):
    runs = Runs(pd.DataFrame({"label": "x", "seed": range(len(right))}), [])
    found = accuracy.of_labels(
        runs, np.repeat(5.0 * np.array(right)[:, None], sets, axis=1), [20] * sets
    )
    assert 0 <= found["low"] <= found["value"] <= found["high"] <= 100
    assert found["low"] < found["high"]
