"""Levels of T are compared on the examples that each of them read whole."""

import json

import pytest
import tiny

import tabenc as library
from tabenc.analysis import roles
from tabenc.config.load import merge
from tabenc.pipeline.jobs import results
from tabenc.scoring.scored_study import ScoredStudy


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    settings = tiny.config(
        encodings={"T": ["T0", "T2"], "M": ["M0", "M1"], "PE": "TPE", "B": "B0", "E": "E0"},
        seeds=[0, 1],
        model={"max_tokens": 32},
        recipe={"steps": 1},
    )
    data = settings["experiments"]["a"]["data"]
    for source in (data["train"], data["validation"], data["test"]["in_domain"]):
        source["templates"] = ["select"]
    data["test"]["in_domain"] |= {"n": 30, "rows": [2, 6]}
    data["test"]["tall"] = data["test"]["in_domain"] | {"rows": [9], "n": 5}
    tiny.finish(plan := tiny.plan(tmp_path_factory.mktemp("study"), settings))
    results.score(plan, "a")
    for job in (results.analyse, results.figures, results.report):
        job(plan)
    return plan, library.results(plan.folder.root)


def test_those_examples_make_a_set_of_their_own(study):
    plan, found = study
    files = (plan.folder.predictions(run, "in_domain") for run in plan.study.runs())
    lost = {line["id"] for file in files for line in tiny.lines(file) if line["dropped_rows"]}
    every = found.predictions(test_set="in_domain")
    whole = found.predictions(test_set="in_domain (whole)")
    assert 0 < len(lost) < 30 and set(whole["id"]) == set(every["id"]) - lost
    kept = every[~every["id"].isin(lost)]
    assert json.dumps(whole["prediction"].tolist()) == json.dumps(kept["prediction"].tolist())
    sizes = found.scores.groupby("test_set")["n"].first().to_dict()
    assert sizes == {"in_domain": 30, "in_domain (whole)": 30 - len(lost), "tall": 5}
    page = plan.folder.report.read_text()
    assert f"compared on the {30 - len(lost)} of the 30 examples of in_domain" in page
    assert "No example of tall was read whole" in page


def test_that_set_ranks_only_an_experiment_about_t(study, tmp_path):
    plan, _ = study
    scored = ScoredStudy(plan.study, plan.folder)
    assert roles.headline(scored.study.experiments["a"]) == "in_domain"
    settings = merge(plan.config, {"experiments": {"a": {"encodings": {"M": "M0"}, "seeds": [0]}}})
    tiny.finish(plan := tiny.plan(tmp_path, settings))
    results.score(plan, "a")
    scored = ScoredStudy(plan.study, plan.folder)
    assert roles.headline(scored.study.experiments["a"]) == "in_domain (whole)"


def test_only_that_set_tests_t(study):
    contrasts, anova = study[1].contrasts, study[1].anova
    assert set(contrasts.loc[contrasts["factor"] == "T", "test_set"]) == {"in_domain (whole)"}
    assert contrasts.loc[contrasts["factor"] == "M", "test_set"].nunique() == 3
    notes = anova[anova["term"] == "T"].set_index("test_set")["note"].fillna("")
    assert notes.str.contains("lost rows").to_dict() == {
        "in_domain (whole)": False,
        "in_domain": True,
        "tall": True,
    }
