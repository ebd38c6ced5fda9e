"""Ordinary slips lose no finished run: a typo, a stray file, a file that was cut short."""

import os
import shutil

import pytest
from finished_study import (
    A_OWN,
    ANALYSIS,
    OWN,
    REPORT,
    TAPAS,
    A,
    B,
    contents,
    costly,
    evaluating,
    rules,
    scores,
)
from project import jobs

from tabenc.core.files import read_json

SCORES = "results/tiny/scores.csv"  # a target that spares the figures
pytestmark = pytest.mark.workflow
RUN_B = f"runs/b/{TAPAS}/seed0"


def cut_short(path):
    path.chmod(0o644)
    os.truncate(path, path.stat().st_size // 2)


def shown(run):
    """The checksums of the files at the top of a run's folder. TensorBoard's holds clock times."""
    return {k: v for k, v in contents(run).items() if not k.startswith(("keys/", "events."))}


def test_a_mistyped_learning_rate_is_undone_with_no_training_and_then_pruned(project):
    run = project.results / RUN_B
    first, first_scores = shown(run), scores(project)
    (kept,) = run.glob("keys/*/")
    project.set("experiments.b.recipe.learning_rate", 0.1)
    assert f"train {B}" in jobs(project.snakemake(SCORES))
    assert read_json(run / "run.json")["spec"]["recipe"]["learning_rate"] == 0.1
    mistyped = shown(run)
    (other,) = set(run.glob("keys/*/")) - {kept}
    assert mistyped["model/model.safetensors"] != first["model/model.safetensors"]

    project.set("experiments.b.recipe.learning_rate", 0.01)
    assert costly(project.due()) == {"score b", *ANALYSIS}
    assert project.tabenc("prune", "--dry-run").splitlines()[0].endswith(other.name)
    assert rules(project.snakemake(SCORES)).isdisjoint({"train", "evaluate"})
    assert (shown(run), scores(project)) == (first, first_scores)

    assert contents(other)["model/model.safetensors"] == mistyped["model/model.safetensors"]
    size = sum(path.stat().st_size for path in other.rglob("*") if path.is_file()) / 1e6
    assert f"no longer asks for 1 run ({size:.1f} MB)" in project.tabenc("status")
    assert "deleted 1 run" in project.tabenc("prune")
    assert list(run.glob("keys/*/")) == [kept]
    assert shown(run) == first


def test_stray_files_among_the_code(project):
    models = project.folder / "src/tabenc/models"
    (models / "notes.txt").write_text("try a wider model")
    shutil.copy(models / "model.py", models / "model.py.orig")
    (models / "draft.py").write_text("def half_written(")
    assert "Nothing to be done" in project.snakemake()

    (models / "draft.py").write_text("WIDTH = 2")
    project.append("src/tabenc/models/scratch.py", "from . import draft")
    assert "the code of models/draft.py, models/scratch.py was edited" in project.snakemake("-n")


def test_forcing_the_training(project):
    before = {path: read_json(path) for path in project.results.glob("runs/*/*/*/run.json")}
    output = project.snakemake(SCORES, "--forcerun", "train")
    assert {f"train {run}" for run in (A, A_OWN, B)} | {"score a", "score b"} <= jobs(output)
    for path, old in before.items():
        assert read_json(path)["finished"] > old["finished"]
    assert (
        "step 12: validation" in (project.results / f"logs/train/b/{TAPAS}/seed0.log").read_text()
    )
    assert costly(project.due()) == REPORT


def test_derived_files_that_were_cut_short_are_made_again(project):
    names = ["scores.csv", "scoring/a/curves.csv", "data/b/test/own.jsonl.gz"]
    names += [f"{RUN_B}/predictions/own.jsonl", f"runs/a/{OWN}/seed0/evaluation.json"]
    names += [f"runs/a/{TAPAS}/seed0/run.json"]
    before = {name: (project.results / name).read_bytes() for name in names}
    for name in names:
        cut_short(project.results / name)
    output = project.snakemake(SCORES)
    assert f"{SCORES}: cut short" in output
    assert rules(output).isdisjoint({"train", "evaluate"})
    assert {name: (project.results / name).read_bytes() for name in names} == before


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("anova.csv", ANALYSIS),
        ("state/analyse.json", ANALYSIS),
        ("figures/ranking.svg", REPORT),
        ("report.html", {"write_report"}),
    ],
)
def test_any_other_derived_file_that_was_cut_short_is_due(project, name, expected):
    cut_short(project.results / name)
    assert costly(project.due()) == expected


def test_a_copy_of_a_model_that_was_cut_short_is_made_again(project):
    weights = project.results / RUN_B / "model/model.safetensors"
    before = weights.read_bytes()
    cut_short(weights)  # which copying the study has parted from its original
    assert rules(project.snakemake(SCORES)).isdisjoint({"train", "evaluate"})
    assert weights.read_bytes() == before


def test_a_model_that_was_cut_short(project):
    names = {RUN_B: "model.safetensors", f"runs/a/{OWN}/seed0": "tokenizer.json"}
    for run, name in (names | {f"runs/a/{TAPAS}/seed0": "metrics.jsonl"}).items():
        for path in (project.results / run).rglob(name):  # the original, and its copy at the top
            cut_short(path)
    *lines, summary = project.tabenc("status").splitlines()
    assert "0 done" in summary
    for line, file in zip(lines, ["metrics.jsonl", "tokenizer.json", "safetensors"], strict=True):
        state, run, detail = line.split(maxsplit=2)
        assert state == "failed"
        assert f"{file} was cut short" in detail
        assert f"delete results/tiny/runs/{run} to train the run again" in detail

    project.set("experiments.b.decoding.beams", 2)
    project.set("experiments.a.metrics", ["set"])
    output = project.snakemake(fails=True)
    assert "error: model/model.safetensors was cut short" in output
    assert f"error: a/{TAPAS}/seed0: metrics.jsonl was cut short" in output
    assert "train" not in rules(output)


def test_forcing_the_evaluation_of_a_copy_without_work_or_snakemakes_records(project):
    copy = project.folder / "copied"
    shutil.copytree(project.results, copy, ignore=shutil.ignore_patterns("work"))
    for path in ("results", ".snakemake"):
        shutil.rmtree(project.folder / path)
    project.results.parent.mkdir()
    copy.rename(project.results)
    for path in sorted(project.results.rglob("*")):  # so that outputs are older than their inputs
        os.utime(path)
    run = project.results / RUN_B
    trained, tested = (run / "run.json").read_bytes(), read_json(run / "evaluation.json")
    assert rules(project.snakemake("--dry-run")).isdisjoint({"train", "evaluate"})

    output = project.snakemake(SCORES, "--forcerun", "evaluate")
    assert evaluating(A, A_OWN, B) - REPORT <= jobs(output)
    assert "train" not in rules(output)
    assert (run / "run.json").read_bytes() == trained
    again = read_json(run / "evaluation.json")
    assert again["test_sets"]["own"]["planned"] > tested["test_sets"]["own"]["planned"]


@pytest.mark.parametrize("wanted", ["TAPEX", {"T": "T1"}, [OWN, "T0-M0-TPE-B0-E0"]])
def test_a_keep_weights_that_names_no_run(project, wanted):
    project.set("execution.keep_weights", wanted)
    output = project.snakemake()
    assert "execution.keep_weights names" in output
    assert "no weights are deleted" in output
    assert len(list(project.results.glob("runs/*/*/*/model/model.safetensors"))) == 3


def test_keeping_no_weights_is_announced(project):
    project.set("execution.keep_weights", "none")
    output = project.snakemake("--dry-run")
    assert f"the weights of 3 runs will be deleted once tested: a/{TAPAS}/seed0, " in output
    assert costly(jobs(output)) == {"drop_weights"}
    project.set("execution.keep_weights", "all")
    assert "keep_weights" not in project.snakemake("--dry-run")
