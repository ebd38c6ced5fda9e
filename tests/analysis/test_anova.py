from functools import partial
from io import StringIO

import numpy as np
import pandas as pd
import pytest
from error_rates import favoured_level, one_mask_fails, runs_of
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from simulated_study import SIXTEEN, TABLE3
from statsmodels.formula.api import ols
from statsmodels.stats.anova import anova_lm
from statsmodels.stats.diagnostic import het_breuschpagan

from tabenc.analysis.anova import Anova, anova, p_of_gap
from tabenc.analysis.diagnostics import diagnose
from tabenc.config.analysis import parse_terms
from tabenc.core.errors import TabencError
from tabenc.encoding.grid import FACTORS, Encoding

PAPER = pd.read_csv(TABLE3)
HALF = pd.DataFrame(Encoding.parse(name).levels for name in SIXTEEN)


def table(runs, terms="two_way"):
    return anova(runs, "accuracy", parse_terms(terms, FACTORS), FACTORS).set_index("term")


def noisy(levels, seed=0):
    return levels.assign(accuracy=np.random.default_rng(seed).normal(60, 5, len(levels)))


def test_the_command_reproduces_the_reference_for_table_3(cli, public_data):
    result = cli("anova", public_data / "paper" / "table3.csv")
    expected = pd.read_csv(public_data / "paper" / "table3_anova.csv")
    pd.testing.assert_frame_equal(pd.read_csv(StringIO(result.stdout)), expected, rtol=1e-6, atol=0)
    assert result.stderr == ""
    pd.testing.assert_frame_equal(PAPER, pd.read_csv(public_data / "paper" / "table3.csv"))


def test_table_3_has_empty_cells():
    found = table(PAPER)
    assert found["eta2"].round(3)[["PE", "M"]].tolist() == [0.280, 0.168]
    assert found["df"][["T:M", "Residual"]].tolist() == [6, 75]


@pytest.mark.parametrize("kept", [1.0, 0.7])
def test_agrees_with_statsmodels_where_no_cell_is_empty(kept):
    full = PAPER[PAPER["M"] < "M4"]
    runs = pd.concat([full, full]).sample(frac=kept, random_state=0, ignore_index=True)
    runs["accuracy"] += np.random.default_rng(0).normal(0, 3, len(runs))
    expected = anova_lm(ols("accuracy ~ (T + M + PE + B + E) ** 2", runs).fit(), typ=2)
    found = table(runs).loc[expected.index]
    np.testing.assert_allclose(found[["ss", "df", "F", "p"]], expected, rtol=1e-6)

    ss, df = expected["sum_sq"], expected["df"]
    total, error = runs["accuracy"].var(ddof=0) * len(runs), ss["Residual"] / df["Residual"]
    sizes = [ss / total, ss / (ss + ss["Residual"]), (ss - df * error) / (total + error)]
    np.testing.assert_allclose(
        found[["eta2", "partial_eta2", "omega2"]][:-1], np.transpose(sizes)[:-1], rtol=1e-6
    )


@settings(max_examples=10)
@given(st.integers(0, 2**32 - 1), st.integers(20, 119))
def test_missing_runs_agree_with_nested_least_squares(seed, kept):
    runs = PAPER.sample(kept, random_state=seed)

    def fit(terms):
        cells = [pd.get_dummies(runs[list(term)].sum(axis=1)) for term in terms]
        matrix = pd.concat(cells, axis=1).to_numpy(float)
        weights, _, rank, _ = np.linalg.lstsq(matrix, runs["accuracy"], rcond=1e-9)
        return np.array([-rank, np.square(runs["accuracy"] - matrix @ weights).sum()])

    found, terms = table(runs), parse_terms("two_way", FACTORS)
    for term in [("PE",), ("M",), ("T", "M"), ("PE", "E")]:
        others = [other for other in terms if not set(term) <= set(other)]
        df, ss = fit(others) - fit([*others, term])
        row = found.loc[":".join(term)]
        assert row["df"] == df
        if df:
            assert row["ss"] == pytest.approx(ss, abs=1e-5)
        else:
            assert np.isnan(row["ss"]) and row["note"].startswith("not estimable")


def test_a_factor_at_one_level_is_not_estimated():
    found = table(PAPER[PAPER["B"] == "B0"])
    assert found.loc[["B", "M:B"], ["ss", "F", "p", "eta2"]].isna().all(axis=None)
    assert found.loc["M:B", "note"].startswith("not estimable: B ")
    assert found.loc["PE", "p"] < 0.001


def test_confounded_factors_name_each_other():
    found = table(PAPER[(PAPER["B"] == "B1") == (PAPER["E"] == "E1")], "main")
    assert found.loc["B", "note"] == "not estimable: aliased with E"
    assert found.loc[["B", "E"], "eta2"].isna().all()


@pytest.mark.parametrize("value", [0, 33.3])
def test_a_constant_response_explains_nothing(value):
    found = table(PAPER.assign(accuracy=value))
    assert found[["F", "p", "eta2", "partial_eta2", "omega2"]].isna().all(axis=None)
    assert "same value" in found.loc["Residual", "note"]


def test_no_residual_gives_shares_and_no_tests():
    found = table(noisy(HALF))
    assert found.loc["Residual", "df"] == 0
    assert "no residual degrees of freedom" in found.loc["Residual", "note"]
    assert found[["F", "p", "partial_eta2", "omega2"]].isna().all(axis=None)
    assert found["eta2"].sum() == pytest.approx(1)


def test_an_exact_fit_is_not_tested():
    found = table(PAPER.assign(accuracy=0.1 + 7.3 * (PAPER["PE"] == "TPE")))
    assert found["p"].isna().all()
    assert found.loc["PE", "eta2"] == pytest.approx(1)
    assert "fit exactly" in found.loc["Residual", "note"]


def gap(runs, one, other):
    found = table(runs.assign(T="T0", B="B0").drop(columns="seed"), "main")
    return p_of_gap(found.loc[one], found.loc[other])


BALANCED = pd.MultiIndex.from_product([range(4), (0, 1), (0, 1), range(2)]).to_frame(index=False)
BALANCED.columns = ["M", "PE", "E", "seed"]


def test_the_gap_between_two_effects_is_statsmodels_t_test():
    noise = np.random.default_rng(0).normal(0, 5, len(BALANCED))
    runs = BALANCED.assign(accuracy=20 * BALANCED["E"] - 15 * BALANCED["PE"] + noise)
    expected = ols("accuracy ~ C(M) + PE + E", runs).fit().t_test("E + PE = 0").pvalue
    assert gap(runs, "E", "PE") == pytest.approx(expected)


def test_effects_of_one_size_seldom_have_a_gap():
    """A factor of four levels against one of two, with equal sums of squares."""
    draws, truth = np.random.default_rng(0), 10 * (BALANCED["M"] > 1) + 10 * BALANCED["PE"]
    fit = Anova(BALANCED.drop(columns="seed"), [("M",), ("PE",), ("E",)], ["M", "PE", "E"])
    tables = (fit.table(draws.normal(truth, 9)) for _ in range(300))
    p = [p_of_gap(found.iloc[0], found.iloc[1]) for found in tables]
    assert 0.02 < np.mean(np.array(p) <= 0.05) < 0.09


def test_runs_with_a_seed_keep_the_papers_shares_and_get_larger_p_values():
    classical, seeded = table(PAPER), table(PAPER.assign(seed=0))
    pd.testing.assert_frame_equal(classical[["ss", "F", "eta2"]], seeded[["ss", "F", "eta2"]])
    assert (seeded["p"] > classical["p"])[classical["p"] < 0.05].all()
    assert (seeded["p"][["M", "PE", "E", "PE:E"]] < 0.05 / 15).all()


@pytest.mark.parametrize(
    ("luck", "encodings", "seeds"),
    [(one_mask_fails, 2, 3), (favoured_level, 120, 1), (partial(favoured_level, shared=6), 12, 5)],
)
def test_luck_that_misleads_the_classical_test_seldom_misleads_this_one(luck, encodings, seeds):
    draws, runs = np.random.default_rng(0), runs_of(encodings, seeds).table
    studies = [luck(draws, runs)[0] for _ in range(100)]
    ours, classical = (
        np.mean([fit.table(percent)["p"][0] <= 0.05 for percent in studies])
        for fit in (Anova(one, [("M",)], FACTORS) for one in (runs, runs.drop(columns="seed")))
    )
    assert ours <= 0.08 and classical > 0.12


def test_a_few_residuals_give_shares_and_no_tests():
    found = table(noisy(runs_of(2, 2).table), "main")
    assert found["p"].isna().all() and found.loc["M", "eta2"] > 0
    assert "add seeds" in found.loc["Residual", "note"]


@pytest.mark.parametrize(("trained", "tested"), [(True, False), (False, True)])
def test_there_is_no_test_where_the_luck_of_training_is_unknown(trained, tested):
    """Eight encodings leave a fit 4 degrees of freedom, and the luck takes 6."""
    runs = noisy(runs_of(12, 1).table.query("M != 'M3'"))
    untrained = [] if trained else runs["label"].tolist()
    found = anova(runs, "accuracy", parse_terms("main", FACTORS), FACTORS, untrained)
    assert found["p"].notna().any() == tested and found["eta2"].notna().any()
    assert ("add seeds" in found["note"].iloc[-1]) != tested
    assert table(runs.drop(columns="label"), "main")["p"].isna().all()


def test_the_command_allows_for_a_seed_column(cli, tmp_path):
    PAPER.assign(seed=0).to_csv(tmp_path / "scores.csv", index=False)
    found = pd.read_csv(StringIO(cli("anova", tmp_path / "scores.csv").stdout))
    np.testing.assert_allclose(found["p"], table(PAPER.assign(seed=0))["p"], rtol=1e-6)


def test_one_run():
    assert table(PAPER[:1])["eta2"].isna().all()


@pytest.mark.parametrize(
    ("terms", "message"), [("PE,X", "'X' is not a term"), ("PE,PE:E", "needs the term E")]
)
def test_bad_terms(terms, message):
    with pytest.raises(TabencError, match=message):
        parse_terms(terms, FACTORS)


def test_diagnostics_agree_with_statsmodels():
    runs = noisy(pd.concat(HALF.assign(seed=seed) for seed in range(3))).assign(label="")
    runs = runs.reset_index(drop=True)
    checks, residuals = diagnose(runs, "accuracy", parse_terms("main", FACTORS), FACTORS)
    main = "(T + M + PE + B + E)"
    fit, cells, seeded = (
        ols(f"accuracy ~ {terms}", runs).fit() for terms in (main, f"{main}**2", f"{main}*C(seed)")
    )
    np.testing.assert_allclose(residuals["residual"], fit.resid, atol=1e-8)
    spread = het_breuschpagan(fit.resid, np.c_[np.ones(len(runs)), fit.fittedvalues])
    assert checks == pytest.approx(
        {
            "runs": 48,
            "residual_sd": np.sqrt(fit.scale),
            "normal_p": stats.shapiro(fit.resid).pvalue,
            "equal_spread_p": spread[1],
            "lack_of_fit_p": cells.compare_f_test(fit)[1],
            "seed_p": seeded.compare_f_test(fit)[1],
        }
    )
