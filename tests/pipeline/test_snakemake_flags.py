"""Snakemake's own flags do what its manual says."""

import os
import re
import shutil
import time

import pytest
from finished_study import (
    A_OWN,
    ANALYSIS,
    TAPAS,
    A,
    B,
    contents,
    costly,
    evaluating,
    rules,
    training,
)
from project import jobs

from tabenc.core.files import read_json

pytestmark = pytest.mark.workflow
RUN_B = f"results/tiny/runs/b/{TAPAS}/seed0"


def record(project):
    return read_json(project.folder / RUN_B / "run.json")


def summary(project):
    """The rule, status and plan of each output."""
    rows = (line.split("\t") for line in project.snakemake("--summary").splitlines())
    return {row[0]: (row[2], row[4], row[5]) for row in rows if len(row) == 6}


def test_a_dry_run_changes_nothing(project):
    before = contents(project.results)
    project.set("experiments.b.recipe.steps", 13)
    assert training(B) <= project.due()
    assert contents(project.results) == before
    project.set("experiments.b.recipe.steps", 12)
    assert project.due() == set()


def test_until(project):
    project.set("experiments.b.recipe.steps", 13)
    assert costly(jobs(project.snakemake("--until", "train"))) == {f"train {B}"}
    assert (first := record(project))["steps"] == 13
    assert costly(project.due()) == evaluating(B)
    assert costly(jobs(project.snakemake("--until", "evaluate"))) == {f"evaluate {B}"}
    assert costly(project.due()) == {"score b", *ANALYSIS}

    project.set("experiments.b.recipe.steps", 12)
    assert "train" not in rules(project.snakemake("--until", "evaluate"))
    assert record(project)["steps"] == 12
    project.set("experiments.b.recipe.steps", 13)
    project.snakemake("--until", "train")
    assert record(project) == first


def test_a_forced_run_that_stops_short_of_its_evaluation_leaves_that_due(project):
    before = record(project)
    output = project.snakemake("--force", f"{RUN_B}/run.json")
    assert costly(jobs(output)) == {f"train {B}"}
    assert record(project)["finished"] > before["finished"]
    assert costly(project.due()) == evaluating(B)


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (["--forcerun", f"{RUN_B}/run.json"], training(B)),
        (["--forcerun", "score"], {"score a", "score b", *ANALYSIS}),
        (["--forcerun", "figures"], {"figures", "write_report"}),
    ],
)
def test_forcerun(project, flags, expected):
    assert costly(jobs(project.snakemake("--dry-run", *flags))) == expected


def test_forcerun_beside_another_change(project):
    project.set("experiments.b.data.test.more", "dev.jsonl")
    output = project.snakemake("--dry-run", "--forcerun", "train")
    assert training(A, A_OWN, B) <= jobs(output)
    assert re.search(r"rule train:\n +input: .*state/selected", output)  # after `select`


def test_a_damaged_file_is_due_though_every_file_is_from_the_future(project):
    (project.results / "scores.csv").write_text("experiment")
    for path in project.results.rglob("*"):
        os.utime(path, (later := time.time() // 600 * 600 + 1200, later))
    assert costly(project.due()) == ANALYSIS


def test_touch(project):
    before, scores = contents(project.results), project.results / "scores.csv"
    made = scores.stat().st_mtime_ns
    project.snakemake("--touch", "--forceall")
    assert scores.stat().st_mtime_ns > made
    assert contents(project.results) == before
    assert project.due() == set()


def test_summary(project):
    found = summary(project)
    assert found[f"{RUN_B}/run.json"] == ("train", "ok", "no update")
    assert {plan for _, _, plan in found.values()} == {"plan", "no update"}
    shutil.rmtree(project.folder / RUN_B)
    found = summary(project)
    assert found[f"{RUN_B}/run.json"] == ("train", "missing", "update pending")
    assert found[f"results/tiny/runs/a/{TAPAS}/seed0/run.json"][2] == "no update"


def test_delete_all_output(project):
    before = record(project)
    project.snakemake("--delete-all-output")
    for pattern in ("scores.csv", "report.html", "data/**/*.gz", "runs/*/*/*/*.json"):
        assert not list(project.results.glob(pattern))
    assert training(A, A_OWN, B) <= project.due()
    assert "would delete 3 runs" in project.tabenc("prune", "--dry-run")
    project.snakemake(f"{RUN_B}/run.json")
    assert record(project)["finished"] > before["finished"]
    assert training(A, A_OWN) <= project.due()


def test_a_file_as_the_target_is_made_again_after_a_change(project):
    """Snakemake makes no missing file on the way to a target that is there already."""
    shutil.rmtree(project.folder / ".snakemake")
    project.set("experiments.b.recipe.steps", 13)
    for target in ("results/tiny/scores.csv", f"{RUN_B}/run.json"):
        assert f"train {B}" in jobs(project.snakemake(target, "--dry-run"))


def test_a_job_that_snakemake_starts_for_its_own_reasons_trains_nothing(project):
    before = contents(project.folder / RUN_B)
    project.edit("workflow/rules/runs.smk", '"exec sh', '"true; exec sh')
    output = project.snakemake(f"{RUN_B}/run.json", "--rerun-triggers", "code")
    assert "train" in rules(output)
    assert contents(project.folder / RUN_B) == before
