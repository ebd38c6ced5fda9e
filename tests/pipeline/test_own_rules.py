"""Follow "Changing a rule, and adding one" in docs/extending.md, in a folder that has no rules."""

import csv
import re

import pytest
import tiny
import yaml
from project import Project, jobs

from tabenc.core.files import read_json

pytestmark = pytest.mark.workflow

PAGE = (tiny.ROOT / "docs/extending.md").read_text(encoding="utf-8")
BLOCKS = re.findall(r"^```python\n(# Snakefile.*?)^```", PAGE, re.MULTILINE | re.DOTALL)
MEANS = "results/tiny/means.csv"
RECORD = "runs/a/T2-M3-TPE-B1-E1/seed0/run.json"


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("own rules"))
    project.run("tabenc", "init", ".")
    (project.folder / "tiny.yaml").write_text(yaml.safe_dump(tiny.config()))
    project.append("Snakefile", "\n".join(BLOCKS))
    project.snakemake(MEANS)
    return project


def accuracies(path):
    with path.open() as file:
        return [(row["encoding"], float(row["accuracy"])) for row in csv.DictReader(file)]


def test_the_added_rule_gets_the_scores(project):
    (expected,) = accuracies(project.results / "scores.csv")
    assert accuracies(project.folder / MEANS) == [expected]
    assert len(list(project.folder.glob(".snakemake/tabenc/plans/*.json"))) == 1


def test_the_added_rule_runs_again_only_after_a_change(project, tmp_path):
    project = project.copy(tmp_path)
    assert jobs(project.snakemake(MEANS, "--dry-run")) == set()
    assert "write_report" in project.due()  # `all` is still the default target
    project.set("experiments.a.recipe.steps", 13)
    due = {job.split()[0] for job in jobs(project.snakemake(MEANS, "--dry-run"))}
    assert due >= {"train", "means"}


def test_the_changed_rule_has_its_change_and_can_be_forced(project, tmp_path):
    project = project.copy(tmp_path)
    before = read_json(project.results / RECORD)
    output = project.snakemake(f"results/tiny/{RECORD}", "--forcerun", "train")
    assert re.search(r"^localrule train:\n(    .*\n)*    benchmark: ", output, re.MULTILINE)
    assert read_json(project.results / RECORD)["finished"] > before["finished"]
