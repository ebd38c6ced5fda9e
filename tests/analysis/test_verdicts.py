import numpy as np
import pandas as pd
import pytest
from simulated_study import (
    SIXTEEN,
    like_the_paper,
    mixability,
    real,
    score,
    simulate,
    synthetic,
    write_benchmark,
)

from tabenc.analysis import claims, roles
from tabenc.analysis.analyse import analyse
from tabenc.analysis.analysed_study import AnalysedStudy
from tabenc.config.experiment import RunId
from tabenc.config.study import Study
from tabenc.figures.variance import table2_anova

GRID = {"M": ["M0", "M1"]}  # 48 encodings


def analysed(root, experiments, accuracy, diverged=(), **analysis):
    study = Study.check({"experiments": experiments, "analysis": analysis}, "test")
    folder = simulate(root, study, accuracy, diverged)
    write_benchmark(folder, best=40)
    score(study, folder)
    analyse(study, folder)
    return AnalysedStudy(study, folder)


def verdicts(results):
    return results["claims"].set_index("claim")["verdict"].to_dict()


@pytest.mark.parametrize(
    ("sparse", "verdict"),
    [("tabenc", claims.SUPPORTED), ("tabenc-sparse", claims.SUPPORTED), (None, claims.NOT_TESTED)],
)
def test_the_speed_up_is_that_of_the_sparse_kernel(tmp_path, sparse, verdict):
    """On a GPU, the automatic choice may be dense attention."""
    one = {"a": synthetic(10, "structure", encodings="TAPAS")}
    results = analysed(tmp_path, one, lambda *_: 50)
    write_benchmark(results.folder, best=60, sparse=sparse)
    found = claims._speedup(results)
    assert found.verdict == verdict
    assert ("60.0× forward, 30.0× backward" in found.evidence) == (verdict == claims.SUPPORTED)


def test_planted_effects_are_found_and_no_others(tmp_path):
    def planted(run, test_set, noise):
        relative = "CPE" in run.encoding and "E0" in run.encoding
        return 70 - 30 * relative - 8 * ("M1" in run.encoding) + noise.normal(0, 1.5)

    # 48 runs on 200 examples cannot show a difference to lie within the usual margin of 2 points.
    experiments = {"a": synthetic(200, "structure", "decoys", encodings=GRID)}
    results = analysed(tmp_path, experiments, planted, margin=7)
    variance = results.at("anova", ("a", "structure"))
    assert set(variance["term"][variance["p_holm"] <= 0.05]) == {"M", "PE", "E", "PE:E"}
    found = results.at("contrasts", ("a", "structure")).set_index("contrast")
    for name, truth in {"M1 − M0": -8, "TPE − CPE": 15, "B1 − B0": 0}.items():
        assert found.loc[name, "low"] < truth < found.loc[name, "high"]
    expected = {
        "Table-wide positions beat cell-wise ones": "supported",
        "Positions matter most": "undecided",  # E's effect is as large
        "Those embeddings matter most under CPE": "supported",
        "The mask M1 beats no mask": "contradicted",
        "The bias alone makes no difference": "supported",
        "Masks interact with positions": "undecided",
        "M1 beats no mask on WikiSQL": "not tested",
        "M3 is 50× faster forward, 16× backward": "undecided",
    }
    assert expected.items() <= verdicts(results).items()
    assert "40.0× forward, 20.0× backward" in results["claims"]["evidence"].iloc[-1]


@pytest.mark.parametrize(("level", "verdict"), [("TPE", "supported"), ("E1", "contradicted")])
def test_the_largest_effect(tmp_path, level, verdict):
    def planted(run, test_set, noise):
        return noise.normal(60 + 30 * (level in run.encoding), 5)

    results = analysed(
        tmp_path,
        {"a": synthetic(200, "in_domain", "decoys", encodings=SIXTEEN)},
        planted,
        terms="main",
    )
    assert verdicts(results)["Positions matter most"] == verdict


def test_models_that_learn_nothing_support_no_claim(tmp_path):
    experiments = {"a": synthetic(200, "structure", encodings=GRID)}
    results = analysed(tmp_path, experiments, lambda run, _, noise: noise.uniform(0, 2))
    assert set(verdicts(results).values()) == {"undecided", "not tested"}


@pytest.mark.parametrize(("seeds", "verdict"), [([0], "undecided"), ([0, 1, 2, 3], "supported")])
def test_one_pair_of_runs_is_no_verdict(tmp_path, seeds, verdict):
    def planted(run, test_set, noise):
        return noise.normal(40 if "M0" in run.encoding and test_set == "s0" else 90, 3)

    experiment = mixability(100, (1, 0), seeds=seeds)
    experiment["data"]["test"]["decoys"] = {"synthetic": "decoys", "n": 100}
    results = analysed(tmp_path, {"a": experiment}, planted)
    assert verdicts(results)["M1 helps TAPAS on unfamiliar tables"] == verdict
    (gain,) = results.at("m1", ("a", "s0")).itertuples()
    if len(seeds) == 1:
        assert np.isnan([gain.low, gain.high, gain.p]).all() and gain.value > 40
        assert "takes 3 seeds" in results["claims"].dropna()["evidence"].iloc[0]
    else:
        assert 10 < gain.low < 50 < gain.high < 75 and gain.resampled == "seeds"


@pytest.mark.parametrize("lost", [0, 1])
def test_a_leader_with_a_diverged_run_is_not_sure_though_its_models_have_learnt(tmp_path, lost):
    experiment = synthetic(100, "decoys", encodings=SIXTEEN[:4], seeds=[0, 1, 2, 3])
    diverged = [RunId("a", SIXTEEN[lost], 0)]
    results = analysed(
        tmp_path, {"a": experiment}, lambda run, *_: 99 if run.label == SIXTEEN[0] else 40, diverged
    )
    (best,) = results["leaders"].itertuples()
    assert best.gap_low > 0 and results.learnt("a") == [SIXTEEN[0]]
    assert (best.sure, best.diverged) == ((False, True) if lost == 0 else (True, False))


def test_all_has_an_anova_leads_and_comparisons(tmp_path):
    experiment = synthetic(30, *roles.GENERALISATION, encodings=SIXTEEN[:4], seeds=[0, 1])
    results = analysed(tmp_path, {"a": experiment}, like_the_paper, terms="main")
    assert table2_anova(results).blocks[0].header[1] == roles.ALL
    assert roles.ALL in set(pd.read_csv(tmp_path / "anova.csv")["test_set"])
    rows = results.at("accuracies", ("a", roles.ALL)).set_index("label")
    np.testing.assert_allclose(rows["lead"], rows["value"] - rows["shortcut"])
    assert (rows["lead_low"] < rows["lead"]).all() and rows["learnt"].dtype == bool
    pairs = results.at("comparisons", ("a", roles.ALL))
    expected = pairs["first"].map(rows["value"]) - pairs["second"].map(rows["value"])
    assert len(pairs) == 6 and pairs["value"].tolist() == pytest.approx(expected.tolist())


@pytest.mark.parametrize(
    ("low", "high", "p", "spread", "verdict"),
    [
        (-1, 1.9, 0.5, 30, "supported"),
        (0.5, 1.5, 0.001, 30, "supported"),  # real, but too small to matter
        (-1, 1, 0.5, 3, "undecided"),
        (-1, 3, 0.5, 30, "undecided"),
        (2.1, 9, 0.2, 30, "undecided"),
        (-9, -2.1, 0.01, 30, "contradicted"),
        (np.nan, np.nan, np.nan, 30, "undecided"),
    ],
)
def test_the_rule_for_no_difference(low, high, p, spread, verdict):
    rows = pd.DataFrame([{"low": low, "high": high, "p": p, "p_holm": p}])
    assert claims.no_difference(rows, 2, spread) == verdict


def test_a_model_of_made_up_questions_gives_no_verdict_on_the_data_set(tmp_path):
    both = {name: real(50, "wikisql", encodings=["TAPAS", "T0-M1-TPE-B0-E1"]) for name in "ab"}
    both["a"]["data"]["train"]["lookups"] = 10
    results = analysed(tmp_path, both, lambda *_: 50)
    assert set(results["claims"]["experiment"].dropna()) == {"b"}
    scaled_down = pd.read_csv(tmp_path / "scores.csv").groupby("experiment")["scaled_down"].all()
    assert scaled_down.to_dict() == {"a": True, "b": False}
