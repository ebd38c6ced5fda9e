"""Intervals and tests hold their rates, are withheld where they cannot, and still find things."""

from itertools import product

import error_rates as simulated
import grid_rates
import numpy as np
import pandas as pd
import pytest
from error_rates import LUCK, exact, ranked, runs_of
from scipy import optimize, stats
from statsmodels.formula.api import ols

from tabenc.analysis import agreement
from tabenc.analysis.comparisons import Comparisons, Scores
from tabenc.analysis.leader import leader
from tabenc.analysis.luck import Runs, reach_of
from tabenc.encoding.grid import FACTORS


def test_a_reach_solves_the_score_equation_and_the_rule_of_three():
    share, noise, runs = 0.9, 0.05, 30

    def limit(*within):
        score = lambda mean: abs(share - mean) / np.sqrt(noise * mean * (1 - mean))  # noqa: E731
        return optimize.brentq(lambda mean: score(mean) - stats.norm.isf(0.025), *within)

    unseen = optimize.brentq(lambda rate: stats.binom.pmf(0, runs, rate) - 0.05, 0, 1)
    below, above = reach_of(share, np.array(noise), runs)
    assert below == pytest.approx(100 * np.hypot(share - limit(0.01, share), unseen * share))
    assert above == pytest.approx(100 * np.hypot(limit(share, 0.999) - share, unseen * (1 - share)))


@pytest.mark.parametrize(("seeds", "terms"), [(1, "(T + M + PE + B + E)**2"), (3, "label")])
def test_the_luck_is_at_least_the_residual_variance_and_not_much_more(seeds, terms):
    table = runs_of(120, seeds).table.query("M < 'M4'")
    table = table.assign(y=np.random.default_rng(0).normal(50, 4, len(table)))
    variance = 50 * 50 * Runs(table, FACTORS).luck(table["y"].to_numpy()).dispersion[0, 0]
    assert 1 < variance / ols(f"y ~ {terms}", table).fit().scale < 1.6


@pytest.mark.parametrize(
    ("encodings", "seeds", "source"),
    [
        *[(2, 1, "none"), (2, 2, "none"), (2, 3, "seeds"), (4, 1, "none"), (4, 2, "seeds")],
        *[(12, 1, "runs"), (120, 1, "runs")],
    ],
)
def test_too_few_runs_give_no_interval_no_test_and_nothing_learnt(encodings, seeds, source):
    runs = runs_of(encodings, seeds)
    compared = exact(runs, np.where(runs.table["M"] == "M1", 99, 20))
    ranking, leads, tests = ranked(compared), compared.leads(), simulated.family_of(runs)
    assert set(ranking["resampled"]) == {source} and ranking["value"].iloc[0] == pytest.approx(99)
    limits = [ranking["low"], leads["lead_high"], compared.pairs()["low"]]
    limits.append(tests.tests(compared).query("contrast == 'M1 − M0'")["p"])
    assert {missing for column in limits for missing in column.isna()} == {source == "none"}
    assert leads["learnt"].any() == (source != "none")


def test_one_encoding_with_a_second_seed_does_not_stand_for_all():
    table = runs_of(120, 2).table[:123]
    assert Runs(table, FACTORS).source == "runs"


def test_a_model_that_was_not_trained_keeps_its_interval_over_examples():
    table = runs_of(2, 1).table
    found = ranked(exact(Runs(table, FACTORS, untrained=[table["label"][0]]), [60, 30]))
    assert found["resampled"].tolist() == ["examples", "none"]
    assert found["high"].iloc[0] - 60 == pytest.approx(196 * np.sqrt(0.24 / 5000), abs=0.02)


def test_a_p_value_is_at_most_5_percent_exactly_if_the_interval_excludes_zero():
    runs, noise = runs_of(4, 3), np.random.default_rng(0).normal(0, 3, 12)
    m1 = (runs.table["M"] == "M1").to_numpy()
    tests = [Scores(runs, 50 + noise + gap * m1).test((m1 - 0.5) / 3) for gap in range(-30, 31)]
    found = [test.p <= 0.05 for test in tests]
    assert found == [not test.low <= 0 <= test.high for test in tests] and 10 < sum(found) < 50


def test_each_pair_is_compared_once_and_as_its_own_contrast():
    draws, runs = np.random.default_rng(0), runs_of(4, 3)
    sets = [
        {"correct": draws.random((12, n)) < draws.uniform(0.5, 0.7, (12, 1)), "shortcut": [0] * n}
        for n in (40, 90, 60)
    ]
    compared = Comparisons(runs, sets)
    pairs = compared.pairs()
    assert len({frozenset(pair) for pair in zip(pairs["first"], pairs["second"], strict=True)}) == 6
    for pair in pairs.itertuples():
        first, second = ((runs.table["label"] == name).to_numpy() for name in pair[1:3])
        value = np.mean([s["correct"][first].mean() - s["correct"][second].mean() for s in sets])
        assert pair.value == pytest.approx(100 * value)
        assert pair[4:] == pytest.approx(compared.test((1.0 * first - second) / 3)[1:3], abs=1)


@pytest.mark.parametrize(
    ("luck", "encodings", "seeds"),
    [
        ("one run in 5 fails", 2, 3),
        ("only one mask's runs can fail", 4, 3),
        ("one run in 5 fails", 12, 1),
    ],
)
def test_few_statements_are_wrong(luck, encodings, seeds):
    """With so few trials, only the mean over the kinds of statement is steady."""
    found = simulated.rates(LUCK[luck], encodings, seeds, trials=20)
    assert found.notna().all() and found.mean() <= 8, found


def test_the_chance_of_a_mean_is_that_of_every_draw_from_the_ordinary_runs():
    runs, percent = runs_of(4, 3), np.array([90, 90, 10, 20, 70, 10, 90, 30, 80, 20, 40, 10.0])
    pool, luck = percent[runs.codes > 0], runs.luck(percent)
    means = [np.mean(drawn) for drawn in product(pool, repeat=3)]
    expected = [np.mean(np.array(means) >= mean - 1e-9) for mean in runs.means @ percent]
    assert luck.by_chance(50, np.arange(4) > 0) == pytest.approx(expected)
    # For a mean of 30, runs of 10 and 90 must be drawn three to one.
    two_kinds = runs.luck(np.where((percent > 15) | (runs.codes == 0), 90, 10))
    assert two_kinds.by_chance(30, np.arange(4) > 0)[0] == pytest.approx(0.25**3)


def test_an_encoding_of_many_that_leaps_twice_has_learnt_only_if_leaps_are_rarer_than_that():
    """With 20 leaps among the other 238 runs, 120 encodings are likely to hold such a pair."""
    runs = runs_of(120, 2)
    for leaps, learnt in (20, False), (2, True):
        percent = np.where((runs.codes == 119) | (np.arange(240) < leaps), 95, 15)
        compared = exact(runs, percent, shortcut=20)
        assert compared.leads()["learnt"].sum() == learnt
        best = leader(compared, ranked(compared), margin=2).iloc[0]
        assert (best["low"] > percent.mean()) == (best["lead_low"] > 0) == learnt


def test_rare_learning_seldom_passes_for_an_encoding_that_has_learnt():
    assert (simulated.rare_learning(0.1, seeds=2, trials=100) <= 8).all()


def test_a_seed_that_favours_a_level_is_seldom_taken_for_an_effect():
    assert simulated.favoured(shared=4, seeds=1, trials=200) <= 8


@pytest.mark.parametrize("seed", range(3))
def test_one_seed_of_the_grid_covers_the_others_and_finds_the_mask(seed):
    found = grid_rates.rates(pd.read_csv(grid_rates.SCORES).query("test_set == 'in_domain'"), seed)
    assert max(rate for name, rate in found.items() if ", " in name) <= 8
    assert found["M1 found"] and not found["leader"] and found["width"] < 55


@pytest.mark.parametrize("seeds", [3, 5])
def test_encodings_that_always_solve_the_task_have_learnt_beside_ones_that_can_fail(seeds):
    found = simulated.power(simulated.some_stuck, 12, seeds, trials=5)
    assert found["learnt, of those over 95"] == found["E1 − E0"] == 100


def test_many_steady_runs_give_narrow_intervals():
    found = ranked(exact(runs_of(12, 5), np.random.default_rng(0).uniform(99, 100, 60)))
    assert found["low"].min() > 93


def test_luck_does_not_pass_for_a_weak_agreement():
    """Both data sets have the same true accuracies, which luck nearly hides."""
    draws, runs = np.random.default_rng(0), runs_of(120, 1)
    truth = 50 + 8 * (runs.table["E"] == "E1").to_numpy()
    sides = [ranked(exact(runs, draws.normal(truth, 8))).join(runs.table[[*FACTORS]]) for _ in "ab"]
    found = agreement.agreement(*sides)[1].iloc[1]
    assert found["low"] < found["value"] < 0.4 and found["high"] > 0.9
