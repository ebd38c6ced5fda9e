import numpy as np
import pandas as pd
import pytest
from error_rates import GRID
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from simulated_study import NEIGHBOURS, PAPER, TABLE3
from statsmodels.formula.api import ols
from statsmodels.stats.multitest import multipletests

from tabenc.analysis import contrasts
from tabenc.analysis.comparisons import Scores
from tabenc.analysis.intervals import holm
from tabenc.analysis.luck import Runs
from tabenc.config.analysis import parse_terms
from tabenc.config.design import choose
from tabenc.encoding.grid import FACTORS, LEVELS, Encoding

TWO_LEVELS = GRID.query("T != 'T1' and M < 'M2'")[list(FACTORS)]
HALF = TWO_LEVELS[TWO_LEVELS.isin(["T2", "M1", "TPE", "B1", "E1"]).sum(axis=1) % 2 == 0]


def scores_of(runs, factors=FACTORS):
    runs = runs.assign(label=runs.groupby(list(factors)).ngroup()).sort_values(["label", "seed"])
    return Scores(Runs(runs, factors), runs["accuracy"].to_numpy(float))


def family(runs, factors=FACTORS, levels=LEVELS, budget=None):
    scores, order = scores_of(runs, factors), {factor: levels[factor] for factor in factors}
    return contrasts.Family(scores.runs, order, budget).tests(scores).set_index("contrast")


def test_pairs_of_table_3_give_its_mean_differences():
    found = family(pd.read_csv(TABLE3).assign(seed=0))
    for first, second, pairs in [("TPE", "CPE", 60), ("M6", "M0", 8), ("T2", "T1", 32)]:
        names = [name for name in PAPER if first in name and name.replace(first, second) in PAPER]
        a, b = np.transpose([(PAPER[n], PAPER[n.replace(first, second)]) for n in names])
        row = found.loc[f"{first} − {second}"]
        assert (row["pairs"], row["resampled"]) == (pairs, "runs")
        assert row["value"] == pytest.approx((a - b).mean())
    cells = pd.read_csv(TABLE3).groupby(["PE", "E"])["accuracy"].mean()
    gains = cells[:, "E1"] - cells[:, "E0"]
    assert found.loc[contrasts.E_BY_PE, "value"] == pytest.approx(gains["CPE"] - gains["TPE"])


def mask_gain(differences):
    """The contrast M1 − M0, if pairs by seeds have these differences."""
    pairs, seeds = np.indices(differences.shape).reshape(2, -1)
    plain = pd.DataFrame({"pair": pairs.astype(str), "seed": seeds, "M": "M0", "accuracy": 50})
    runs = pd.concat([plain, plain.assign(M="M1", accuracy=50 + differences.ravel())]).dropna()
    runs = runs.assign(PE="TPE", B="B0", E="E0")
    order = LEVELS | {"pair": list(dict.fromkeys(runs["pair"]))}
    return family(runs, ["M", "PE", "B", "E", "pair"], order).loc["M1 − M0"]


def test_a_gap_does_not_shift_the_weight_of_a_pair():
    table = np.array([[10.0] * 5, [0.0] * 5, [2.0] * 5]) + np.arange(-2, 3)
    table[0, [0, 4]] = np.nan
    assert mask_gain(table)["value"] == pytest.approx(4)


def test_seeds_that_disagree_have_about_the_t_test_of_their_means():
    table = np.random.default_rng(0).normal(0, 1, (24, 5)) + np.array([30, -5, 5, 20, 0])
    assert stats.ttest_1samp(table.mean(axis=1), 0).pvalue < 1e-9
    expected = stats.ttest_1samp(table.mean(axis=0), 0).pvalue
    assert mask_gain(table)["p"] == pytest.approx(expected, rel=0.25)


def test_a_design_with_no_pairs_has_the_estimate_of_a_regression():
    runs = HALF.assign(seed=0, accuracy=np.random.default_rng(0).normal(60, 5, 16))
    row = family(runs).loc["TPE − CPE"]
    fit, name = ols("accuracy ~ T + M + PE + B + E", runs).fit(), "PE[T.TPE]"
    assert (row["pairs"], row["resampled"]) == (0, contrasts.FIT)
    assert row["value"] == pytest.approx(fit.params[name]) and row["p"] > fit.pvalues[name]


def test_an_interaction_that_a_fit_leaves_out_widens_its_interval():
    runs = pd.concat(HALF.assign(seed=seed) for seed in range(5))
    runs["accuracy"] = 20 + 60 * ((runs["PE"] == "TPE") ^ (runs["E"] == "E1"))
    row, fit = family(runs).loc["B1 − B0"], ols("accuracy ~ T + M + PE + B + E", runs[:16]).fit()
    assert row[["low", "high"]].tolist() == pytest.approx(fit.conf_int().loc["B[T.B1]"], abs=0.5)


def test_few_pairs_are_not_replaced_by_a_fit_that_invents_an_effect():
    levels = pd.DataFrame(Encoding.parse(name).levels for name in NEIGHBOURS)
    runs = pd.concat(levels.assign(seed=seed) for seed in range(5))
    planted = 60 * ((runs["PE"] == "TPE") | (runs["E"] == "E1"))
    runs["accuracy"] = 10 + planted + np.random.default_rng(0).normal(0, 0.5, len(runs))
    bias = family(runs).loc["B1 − B0"]
    assert 0 < bias["pairs"] < 4 and bias["resampled"] == "seeds"
    assert -3.5 < bias["low"] < 0 < bias["high"] < 3.5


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
    row, scores = family(runs).loc["M1 − M0"], scores_of(runs)
    pairs = contrasts.Family(scores.runs, LEVELS).pairs(scores)
    assert row["value"] == 27.5 and row[["low", "high", "p", "p_holm"]].isna().all()
    assert pairs.query("contrast == 'M1 − M0'")["difference"].tolist() == [5, 50]


def test_a_budget_estimates_the_pairs_of_the_whole_grid():
    runs = pd.read_csv(TABLE3).assign(seed=0)
    relative = (runs["PE"] == "CPE") & (runs["E"] == "E0")
    runs["accuracy"] = 70 - 30 * relative + 9 * ((runs["M"] == "M1") & (runs["T"] == "T0"))
    levels, terms = runs[list(FACTORS)], parse_terms("two_way", FACTORS)
    chosen = choose(levels.to_dict("records"), terms, 55, seed=0)
    budget = contrasts.Budget(terms, pd.MultiIndex.from_frame(levels))
    found = family(runs.iloc[chosen], budget=budget)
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
