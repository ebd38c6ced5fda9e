"""A study inside another workflow, with a sweep, a run that diverges, and pre-training."""

import csv

import pytest
import tiny
from project import Project, jobs

from tabenc.core.files import read_json

pytestmark = pytest.mark.install

OUTER = """\
configfile: "tiny.yaml"


module tabenc:
    snakefile:
        "inner/Snakefile"
    config:
        config


use rule * from tabenc as tabenc_*


use rule evaluate from tabenc as tabenc_evaluate with:
    priority: 2


rule mine:
    default_target: True
    input:
        "results/tiny/scores.csv",
    output:
        "copy.csv",
    shell:
        "cp {input} {output}"
"""
ENCODING = "T2-M3-TPE-B1-E1"


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    sweep = {"recipe.learning_rate": [0.01, 1e30]}
    config = tiny.config(sweep=sweep) | {"name": "tiny", "analysis": {"terms": "main"}}
    config["experiments"]["b"] = tiny.experiment(sweep=sweep, init_from="a")
    project = Project.make(tmp_path_factory.mktemp("module"), config)
    project.run("tabenc", "init", "inner")
    (project.folder / "Snakefile").write_text(OUTER)
    project.run("snakemake", "--cores", "2")
    return project


def test_the_outer_workflow_gets_the_scores_and_a_second_run_does_nothing(project):
    with (project.folder / "copy.csv").open() as file:
        rows = {(row["experiment"], row["learning_rate"]): row for row in csv.DictReader(file)}
    assert {key for key, row in rows.items() if row["accuracy"]} == {("a", "0.01"), ("b", "0.01")}
    assert jobs(project.run("snakemake", "--dry-run")) == set()


def test_a_run_starts_from_the_run_with_its_levels(project):
    first, second = (
        read_json(project.results / f"runs/{name}/{ENCODING}+learning_rate=0.01/seed0/run.json")
        for name in "ab"
    )
    assert second["start_sha256"] == first["weights_sha256"] != second["weights_sha256"]


def test_a_renamed_rule_can_be_forced_and_a_change_undone(project, tmp_path):
    project = project.copy(tmp_path)
    record = project.results / f"runs/b/{ENCODING}+learning_rate=0.01/seed0/run.json"

    def start(*flags):
        return jobs(project.run("snakemake", "--cores", "2", *flags, "--rerun-triggers", "mtime"))

    first = read_json(record)
    start("--forcerun", "tabenc_train")
    assert (forced := read_json(record))["finished"] > first["finished"]
    project.set("experiments.b.recipe.steps", 13)
    start()
    project.set("experiments.b.recipe.steps", 12)
    assert not [job for job in start() if job.startswith(("tabenc_train", "tabenc_evaluate"))]
    assert read_json(record) == forced
    assert start("--dry-run") == set()


def test_divergence_is_recorded_and_passed_on(project):
    status = project.tabenc("status")
    assert "2 done, 2 diverged" in status
    assert "the run that it starts from has diverged" in status
