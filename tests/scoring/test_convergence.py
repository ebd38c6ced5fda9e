"""A run on a plateau is not a converged run."""

import pandas as pd
import pytest
from scipy.stats import binomtest

from tabenc.scoring.improving import (
    AT_CEILING,
    PLATEAU,
    RISING,
    UNCLEAR,
    WITH_THE_BEST,
    convergence,
    last_gain,
    still_improving,
)


def states(*curves, n=300, shortcut=20, margin=2, experiments="a"):
    """The state of each curve, whose validations are 300 steps apart."""
    rows = [
        {
            "best_validation": max(curve),
            "still_improving": still_improving({300 * k: x for k, x in enumerate(curve, 1)}, n),
            "last_gain": last_gain(dict(enumerate(curve, 1))),
            "steps_taken": 300 * len(curve),
        }
        for curve in curves
    ]
    runs = pd.DataFrame(rows).assign(experiment=experiments, validation_n=n)
    return convergence(runs, {"a": shortcut}, margin).fillna("").tolist()


def test_a_run_that_stalls_and_then_jumps_has_not_converged_until_it_has_jumped():
    curve = [30, 55, 55, 56, 55, 70, 95, 100]
    assert states(curve[:1], curve[:5], curve[:7], curve) == [UNCLEAR, PLATEAU, RISING, AT_CEILING]


def test_a_rise_that_few_examples_cannot_prove_is_no_plateau():
    curve = [40, 60, 73, 85]
    assert states(curve, shortcut=98, n=60) == [UNCLEAR]
    assert states(curve, shortcut=98, n=300) == [RISING]


def test_where_no_run_nears_100_none_has_converged():
    assert states([70, 82, 82, 82], [70, 79, 79, 79], [60] * 4) == [*[WITH_THE_BEST] * 2, PLATEAU]


def test_a_plateau_lies_below_the_shortcut_or_a_run_of_its_own_experiment():
    flat = [55] * 4
    assert states(flat) == [WITH_THE_BEST]
    assert states(flat, shortcut=74) == [PLATEAU]
    assert states(flat, [90] * 4, experiments=["a", "b"]) == [WITH_THE_BEST] * 2
    assert states(flat, [56.5] * 4, n=100_000) == [WITH_THE_BEST] * 2  # within the margin


@pytest.mark.parametrize("margin", [1, 2, 5])
@pytest.mark.parametrize("n", [20, 60, 100, 300, 1000])
def test_the_ceiling_takes_enough_examples_to_rule_out_twice_the_margin(n, margin):
    wrong = range(min(n, 55))
    found = states(*([100 * (n - k) / n] * 4 for k in wrong), n=n, margin=margin)
    for k, state in zip(wrong, found, strict=True):
        least = binomtest(n - k, n, alternative="greater").proportion_ci().low
        assert (state == AT_CEILING) == (100 * k <= margin * n and least >= 1 - margin / 50)


def test_a_run_that_is_no_better_than_the_shortcut_has_not_converged():
    assert states([99] * 4, [100] * 4, shortcut=98) == [WITH_THE_BEST, AT_CEILING]


def test_untrained_and_unfinished_runs_have_no_state():
    columns = ["best_validation", "validation_n", "still_improving", "steps_taken"]
    runs = pd.DataFrame([(100, 300, False, 0), (None, None, None, 50)], columns=columns)
    assert convergence(runs.assign(experiment="a", last_gain=0), {}, 2).isna().all()
