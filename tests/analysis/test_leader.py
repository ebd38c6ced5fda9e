"""How sure the best encoding's lead is, against SciPy and against simulated seeds."""

import numpy as np
import pytest
from scipy import stats

from tabenc.analysis.intervals import Estimate
from tabenc.analysis.leader import MOST_SEEDS, gap, seeds_needed


def between(first, second, reach=0.0, **settings):
    first, second = np.array(first, float), np.array(second, float)
    value = first.mean() - second.mean()
    return gap(Estimate(value, value - reach, value + reach), [first, second], 2, **settings)


def test_with_endless_examples_the_interval_is_welchs():
    first, second = [80, 84, 83, 79], [70, 78, 71]
    found, expected = between(first, second), stats.ttest_ind(first, second, equal_var=False)
    assert (found["gap_low"], found["gap_high"]) == pytest.approx(expected.confidence_interval())


def test_few_seeds_are_never_sure_unless_nothing_was_trained():
    assert between([90], [50], 3)["more_seeds"] == 2
    assert between([90, 91], [50, 51], 3)["more_seeds"] == 1
    assert between([90, 91, 90], [50, 51, 52], 3)["sure"]
    assert between([90], [50], 3, fixed=True)["sure"]
    close = between([90], [89], 3, fixed=True)
    assert not close["sure"] and close["too_few_examples"] and "more_seeds" not in close


def test_a_tie_asks_for_the_seeds_that_would_show_the_margin():
    found = between([80, 84], [84, 80], 1)
    assert found["for_a_gap_of"] == 2 and found["more_seeds"] == seeds_needed(2, 4, 1) - 2


def test_an_interval_within_the_margin_asks_for_nothing():
    found = between([100] * 3, [100] * 3, 0.6)
    assert found["alike"] and not found["sure"] and "more_seeds" not in found


@pytest.mark.parametrize(("difference", "spread", "reach"), [(3, 6, 0), (2, 3, 1.5), (2, 1.4, 1.8)])
def test_the_seeds_asked_for_make_the_gap_clear_four_times_in_five(difference, spread, reach):
    shape = 500, 2, seeds_needed(difference, spread, reach)
    studies = np.random.default_rng(0).normal(70, spread / 2**0.5, shape)
    sure = [between(first + difference, second, reach)["sure"] for first, second in studies]
    assert 0.75 < np.mean(sure) < 0.88


def test_the_count_of_seeds_has_its_ends():
    assert (seeds_needed(50, 0), seeds_needed(0.1, 30)) == (3, MOST_SEEDS)


def test_equal_encodings_seldom_get_a_sure_winner():
    """The leader is chosen by the same scores, which a two-sided interval allows for."""
    noise, wins = np.random.default_rng(0), 0
    for _ in range(400):
        runs = noise.normal(70, 3, (2, 3))
        wins += between(*sorted(runs, key=np.mean, reverse=True))["sure"]
    assert wins / 400 < 0.07
