"""The first screen's sentences, for accuracies that each test plants."""

import pytest
from simulated_study import score, simulate, synthetic

from tabenc.analysis.analyse import analyse
from tabenc.analysis.analysed_study import AnalysedStudy
from tabenc.config.study import Study
from tabenc.report.finding import finding

MASKED = "T0-M1-TPE-B0-E1"


def analysed(tmp_path, planted, *sets, converged=True, **analysis):
    """Two encodings with ten seeds. `planted` gives each set's accuracy without and with M1."""
    experiment = synthetic(100, *sets, encodings=["TAPAS", MASKED], seeds=list(range(10)))
    experiment["data"]["validation"]["decoys"] = True
    study = Study.check({"experiments": {"a": experiment}, "analysis": analysis}, "test")
    folder = simulate(tmp_path, study, lambda run, name, _: planted[name][run.encoding == MASKED])
    for run in study.runs() if converged else ():
        (folder.run(run) / "metrics.jsonl").write_text('{"step": 9, "validation_accuracy": 100}')
    score(study, folder)
    analyse(study, folder)
    return AnalysedStudy(study, folder)


def test_the_leader_is_named_with_the_sets_on_which_it_fails(tmp_path):
    planted = {"decoys": (50, 100), "in_domain": (50, 99), "compositional": (10, 20)}
    results = analysed(tmp_path, planted, *planted, labels={MASKED: "Ours"})
    found = finding(results, ("a", "decoys"))
    assert found.headline == f"Use Ours [{MASKED}]."
    assert "scores 100.0% on decoys" in found.leader
    assert "leads the next, T0-M0-TPE-B0-E1, by 50.0 points" in found.leader
    assert "1 of 2 encodings has learnt the task, as judged on decoys." in found.test_sets
    assert "clearly beats the shortcut on decoys." in found.test_sets
    assert "not clearly above the shortcut on in_domain (99.0% against" in found.test_sets
    assert found.failures.startswith("It fails, below the shortcut, on compositional (20.0%")


def test_a_lead_over_runs_that_have_not_converged_is_no_recommendation(tmp_path):
    results = analysed(tmp_path, {"decoys": (50, 100)}, "decoys", converged=False)
    found = finding(results, ("a", "decoys"))
    assert found.headline == f"{MASKED} leads, so far."
    assert "longer training may change the order" in found.leader


def test_no_encoding_is_recommended_for_a_lead_that_may_be_luck(tmp_path):
    found = finding(analysed(tmp_path, {"decoys": (97, 100)}, "decoys"), ("a", "decoys"))
    assert found.headline == "No encoding is clearly the best."
    assert "cannot tell it from 1 other" in found.leader
    assert not found.failures


def test_nor_is_one_that_leads_the_others_and_not_the_shortcut(tmp_path):
    planted = {"consistency": (10, 70), "decoys": (50, 100)}
    found = finding(analysed(tmp_path, planted, "decoys", "consistency"), ("a", "consistency"))
    assert found.headline.endswith("does not clearly beat a simple rule.")
    assert "as judged on decoys" in found.test_sets


@pytest.mark.parametrize(
    ("test_set", "best", "words"),
    [
        ("in_domain", 30, "No encoding has learnt the task"),
        ("in_domain", 100, "No test set can show the task to be learnt"),
        ("decoys", 55, "No encoding is shown to have learnt the task"),
    ],
)
def test_what_is_said_where_nothing_beats_the_shortcut(tmp_path, test_set, best, words):
    results = analysed(tmp_path, {test_set: (10, best)}, test_set)
    assert not results.learnt("a")
    assert results.nothing_learnt("a") == words


def test_a_set_that_is_too_easy_does_not_rank_the_encodings_if_another_can(tmp_path):
    planted = {"in_domain": (100, 99), "decoys": (50, 100)}
    results = analysed(tmp_path, planted, *planted)
    assert results.headlines() == [("a", "decoys")]
    assert results.learnt("a") == [MASKED]


def test_failing_on_larger_tables_does_not_show_that_nothing_was_learnt(tmp_path):
    planted = {"in_domain": (100, 100), "consistency": (5, 10)}
    results = analysed(tmp_path, planted, *planted)
    assert results.nothing_learnt("a") == "No encoding is shown to have learnt the task"
