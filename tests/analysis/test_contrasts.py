import numpy as np
import pandas as pd
import pytest
from error_rates import CASES, HALF, TWO_LEVELS, rates
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy import stats
from simulated_study import NEIGHBOURS, PAPER, TABLE3
from statsmodels.formula.api import ols
from statsmodels.stats.multitest import multipletests

from tabenc.analysis import contrasts
from tabenc.analysis.intervals import accuracy_of, holm, mean_of
from tabenc.config.analysis import parse_terms
from tabenc.config.design import choose
from tabenc.encoding.grid import FACTORS, LEVELS, Encoding


def family(runs, factors=FACTORS, levels=LEVELS):
    rows, _ = contrasts.contrasts(contrasts.by_seed(runs, factors), levels)
    return rows.set_index("contrast")


def test_pairs_of_table_3_agree_with_scipy():
    found = family(pd.read_csv(TABLE3).assign(seed=0))
    for first, second, pairs in [("TPE", "CPE", 60), ("M6", "M0", 8), ("T2", "T1", 32)]:
        names = [name for name in PAPER if first in name and name.replace(first, second) in PAPER]
        a, b = np.transpose([(PAPER[n], PAPER[n.replace(first, second)]) for n in names])
        row = found.loc[f"{first} − {second}"]
        assert (row["pairs"], row["resampled"]) == (pairs, "pairs")
        assert row["value"] == pytest.approx((a - b).mean())
        assert row["p"] == pytest.approx(stats.ttest_rel(a, b).pvalue)
    cells = pd.read_csv(TABLE3).groupby(["PE", "E"])["accuracy"].mean()
    gains = cells[:, "E1"] - cells[:, "E0"]
    assert found.loc[contrasts.E_BY_PE, "value"] == pytest.approx(gains["CPE"] - gains["TPE"])


def test_five_seeds_are_five_units():
    table = np.random.default_rng(0).normal(1, 3, (24, 5))
    found = contrasts.paired(table)
    assert (found.resampled, found.units) == ("seeds", 5)
    assert found.p == pytest.approx(stats.ttest_1samp(table.mean(axis=0), 0).pvalue)


def test_a_gap_does_not_shift_the_weight_of_a_pair():
    table = np.array([[10.0] * 5, [0.0] * 5, [2.0] * 5]) + np.arange(-2, 3)
    table[0, [0, 4]] = np.nan
    assert contrasts.paired(table).value == pytest.approx(4)


def test_luck_that_a_seed_shares_widens_the_interval():
    table = np.random.default_rng(0).normal(0, 1, (24, 3)) + np.array([6, -1, 1])
    assert stats.ttest_1samp(table.mean(axis=1), 0).pvalue < 1e-9
    assert contrasts.paired(table).p > 0.3


def test_a_design_with_no_pairs_agrees_with_a_regression():
    runs = HALF.assign(seed=0, accuracy=np.random.default_rng(0).normal(60, 5, 16))
    row = family(runs).loc["TPE − CPE"]
    fit, name = ols("accuracy ~ T + M + PE + B + E", runs).fit(), "PE[T.TPE]"
    assert (row["pairs"], row["resampled"]) == (0, contrasts.FIT)
    assert row[["value", "p", "low", "high"]].tolist() == pytest.approx(
        [fit.params[name], fit.pvalues[name], *fit.conf_int().loc[name]]
    )


def test_few_pairs_are_not_replaced_by_a_fit_that_invents_an_effect():
    levels = pd.DataFrame(Encoding.parse(name).levels for name in NEIGHBOURS)
    runs = pd.concat(levels.assign(seed=seed) for seed in range(5))
    planted = 60 * ((runs["PE"] == "TPE") | (runs["E"] == "E1"))
    runs["accuracy"] = 10 + planted + np.random.default_rng(0).normal(0, 0.5, len(runs))
    bias = family(runs).loc["B1 − B0"]
    assert 0 < bias["pairs"] < 4 and bias["resampled"] == "seeds"
    assert -2 < bias["low"] < 0 < bias["high"] < 2
    one_seed = family(runs[runs["seed"] == 0]).query("pairs == 1")
    assert len(one_seed) and one_seed[["low", "high", "p_holm"]].isna().all(axis=None)


@given(st.lists(st.integers(-3, 20), min_size=2, max_size=8))
@example([1, 1, 1, 1, 9])
@example([4, 4])
def test_the_interval_of_a_mean_is_students(values):
    found = mean_of(np.array(values, float), "seeds")
    if len(set(values)) == 1 or len(values) == 2:
        assert np.isnan([found.low, found.high, found.p]).all()
    else:
        expected = stats.ttest_1samp(values, 0)
        assert (found.low, found.high) == pytest.approx(expected.confidence_interval())
        assert found.p == pytest.approx(expected.pvalue)


@pytest.mark.parametrize(("encodings", "seeds"), [(6, 1), (9, 1), (16, 1), (6, 2), (4, 3)])
def test_no_interval_passes_what_is_possible(encodings, seeds):
    noise = np.random.default_rng(encodings)
    for _ in range(4):
        levels = TWO_LEVELS.sample(encodings, random_state=noise)
        runs = pd.concat(levels.assign(seed=seed) for seed in range(seeds))
        found = family(runs.assign(accuracy=noise.choice([0, 1, 99, 100], len(runs))))
        most = np.where(found.index.isin([contrasts.E_BY_PE, contrasts.B_BY_M]), 200, 100)
        assert not found[["value", "low", "high"]].abs().gt(most, axis=0).any(axis=None)


def test_two_pairs_are_shown_with_no_interval():
    runs = TWO_LEVELS.query("T == 'T0' and PE == 'TPE' and B == 'B0'").assign(seed=0)
    runs["accuracy"] = [10, 20, 15, 70]
    rows, pairs = contrasts.contrasts(contrasts.by_seed(runs, FACTORS), LEVELS)
    row = rows.set_index("contrast").loc["M1 − M0"]
    assert row["value"] == 27.5 and row[["low", "high", "p", "p_holm"]].isna().all()
    assert pairs.query("contrast == 'M1 − M0'")["difference"].tolist() == [5, 50]


@given(st.lists(st.integers(0, 20), min_size=1, max_size=4), st.integers(1, 3))
def test_an_accuracy_lies_within_its_interval_and_that_within_0_and_100(right, sets):
    found = accuracy_of(np.repeat(5.0 * np.array(right)[:, None], sets, axis=1), [20] * sets)
    assert 0 <= found.low <= found.value <= found.high <= 100 and found.low < found.high


def test_seeds_that_nearly_agree_do_not_narrow_an_accuracy():
    equal, close, apart = (
        accuracy_of(np.array([[60.0]] * 4 + [[last]]), [100]) for last in (60, 61, 100)
    )
    assert close.resampled == "examples"
    assert (close.low, close.high) == pytest.approx((equal.low, equal.high), abs=1)
    assert apart.resampled == "seeds" and apart.high - apart.low > 40


def test_a_budget_estimates_the_pairs_of_the_whole_grid():
    runs = pd.read_csv(TABLE3).assign(seed=0)
    relative = (runs["PE"] == "CPE") & (runs["E"] == "E0")
    runs["accuracy"] = 70 - 30 * relative + 9 * ((runs["M"] == "M1") & (runs["T"] == "T0"))
    whole, terms = contrasts.by_seed(runs, FACTORS), parse_terms("two_way", FACTORS)
    chosen = choose(whole.index.to_frame().to_dict("records"), terms, 55, seed=0)
    found, _ = contrasts.contrasts(whole.iloc[chosen], LEVELS, contrasts.Budget(terms, whole.index))
    assert set(found["resampled"]) == {contrasts.FIT}
    assert found["value"].tolist() == pytest.approx(family(runs)["value"].tolist(), abs=1e-6)


def test_confounded_factors_get_no_contrast():
    runs = HALF.assign(B=HALF["E"].str.replace("E", "B"), seed=0, accuracy=np.arange(16.0) ** 2)
    assert family(runs).loc[["B1 − B0", "E1 − E0"], "value"].isna().all()


def test_swept_levels_keep_the_order_of_the_config():
    runs = pd.concat(HALF.assign(seed=0, width=str(w), accuracy=w) for w in (32, 128))
    found = family(runs, [*FACTORS, "width"], LEVELS | {"width": ["32", "128"]})
    assert found.loc["width: 128 − 32", ["value", "pairs"]].tolist() == [96, 16]


@settings(max_examples=12)  # statsmodels collects garbage on each call
@given(st.lists(st.floats(0, 1), min_size=1, max_size=12), st.integers(0, 12))
def test_holm_agrees_with_statsmodels(p, gap):
    found = holm(np.insert(p, gap := min(gap, len(p)), np.nan))
    assert np.isnan(found[gap])
    ordered = multipletests(sorted(p), method="holm", is_sorted=True, maxiter=0)[1]
    np.testing.assert_allclose(np.delete(found, gap)[np.argsort(p)], ordered)


@pytest.mark.parametrize("right", [0, 3, 300, 500])
def test_one_seed_has_agresti_and_coulls_interval(right):
    found = accuracy_of(np.array([[right / 5]]), [500])
    share = (right + 1.96**2 / 2) / (n := 500 + 1.96**2)
    expected = 100 * (share + np.array([-1.96, 1.96]) * np.sqrt(share * (1 - share) / n)).clip(0, 1)
    assert (found.resampled, found.units) == ("examples", 500)
    assert (found.low, found.high) == pytest.approx(expected, abs=1e-3)
    assert found.high > found.low


@pytest.mark.parametrize("name", CASES)
def test_errors_under_the_null_are_near_5_percent(name):
    whole_table = name.startswith(("ANOVA", "All"))
    found = rates(name, 150 if whole_table else 500)
    # 30 tables tell too little about a family's rate; Holm's correction is tested above.
    assert found.drop("family", errors="ignore").between(2, 8.5).all(), found
