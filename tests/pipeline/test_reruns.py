"""What runs again after each kind of change, asked of Snakemake itself."""

import csv
import os
import shutil

import pytest
import tiny
from finished_study import (
    A_OWN,
    ANALYSIS,
    OWN,
    REPORT,
    TAPAS,
    A,
    B,
    costly,
    evaluating,
    scores,
    training,
)
from project import jobs

from tabenc.core.files import read_json, sha256


def test_the_study_has_its_files(finished):
    found = {
        (row["encoding"], row["test_set"], row["metric"], row["n"]) for row in scores(finished)
    }
    assert found == {
        *((e, "in_domain", m, "8") for e in (TAPAS, OWN) for m in ("multiset", "as_many")),
        (TAPAS, "own", "multiset", "4"),
    }
    assert OWN in (finished.results / "report.html").read_text()
    run = finished.results / f"runs/a/{TAPAS}/seed0"
    assert len(tiny.lines(run / "predictions/in_domain.jsonl")) == 8
    assert "3 done" in finished.tabenc("status")


def test_a_runs_log_holds_its_own_messages_alone(finished):
    log = (finished.results / f"logs/train/a/{TAPAS}/seed0.log").read_text()
    assert "step 12: validation" in log
    assert all(line[:4].isdigit() for line in log.splitlines()), log  # each begins with its date


def test_snakemakes_own_report(project):
    project.snakemake("--report", "own.html")
    page = (project.folder / "own.html").read_text()
    assert "Published models" in page
    assert "Type II ANOVA" in page


def test_nothing(project):
    assert "Nothing to be done" in project.snakemake()


def test_comments_times_resources_and_snakemakes_own_records(project):
    for path in (
        "tiny.yaml",
        "own.py",
        "src/tabenc/encoding/masks.py",
        "workflow/scripts/train.py",
    ):
        project.append(path, "# a comment")
    project.edit("src/tabenc/training/loop.py", '"""The training loop.', '"""Training.')
    os.utime(project.folder / "train.jsonl")
    project.set("set-resources.train.slurm_partition", "other", "slurm/config.yaml")
    resources = ["--set-resources", "train:mem_mb=123", "train:slurm_partition=other"]
    assert jobs(project.snakemake("--dry-run", *resources)) == set()
    shutil.rmtree(project.folder / ".snakemake")
    assert project.due() == set()


def code(path):
    return lambda project: project.append(f"src/tabenc/{path}", "EDITED = 1")


def setting(key, value):
    return lambda project: project.set(key, value)


def edit(*change):
    return lambda project: project.edit(*change)


GENERATED = {"generate a validation", "generate a test/in_domain"}
GENERATED |= {"generate b train", "generate b validation", "generate b test/own"}
CHANGES = {
    "how runs are carried out": (setting("execution.checkpoint_minutes", 1), set()),
    "one more encoding": (
        setting("experiments.b.encodings", [TAPAS, "TAPEX"]),
        training("b T1-M0-TPE-B0-E0 0"),
    ),
    "one encoding fewer": (setting("experiments.a.encodings", [OWN]), {"score a", *ANALYSIS}),
    "one more seed": (setting("experiments.b.seeds", [0, 1]), training(f"b {TAPAS} 1")),
    "a figure's style": (code("figures/style.py"), REPORT),
    "the ANOVA's code": (code("analysis/anova.py"), ANALYSIS),
    "a metric's code": (code("scoring/metrics.py"), {"score a", "score b", *ANALYSIS}),
    "one more metric": (setting("experiments.b.metrics", ["set"]), {"score b", *ANALYSIS}),
    "a user's metric": (edit("metrics.py", "==", ">="), {"score a", *ANALYSIS}),
    "a user's mask": (edit("own.py", ", same_cell)", ")"), training(A_OWN)),
    "the beam count": (setting("experiments.a.decoding.beams", 2), evaluating(A, A_OWN)),
    "a learning rate": (setting("experiments.b.recipe.learning_rate", 0.02), training(B)),
    "a new test set": (
        setting("experiments.b.data.test.more", "dev.jsonl"),
        {"generate b test/more"} | evaluating(B),
    ),
    "the generator's code, but none of its examples": (
        code("data/synthetic/templates.py"),
        GENERATED | {"score a", "score b", *ANALYSIS},
    ),
    "the generator's examples": (
        edit("src/tabenc/data/synthetic/templates.py", "SELECT ", "SELECT  "),
        GENERATED | training(A, A_OWN) | {"score b"},
    ),
    "a mask": (code("encoding/masks.py"), training(A, A_OWN, B)),
    "the layout": (code("encoding/layouts.py"), training(A, A_OWN, B)),
    "a training table": (edit("train.csv", "7", "8"), {"generate b train"} | training(B)),
    "a test question": (edit("test.jsonl", "c1", "c0"), {"generate b test/own"} | evaluating(B)),
    "a test answer": (
        edit("test.jsonl", '"7"', '"8"'),
        {"generate b test/own", "score b", *ANALYSIS},
    ),
    "a deleted run": (lambda p: shutil.rmtree(p.results / "runs/b"), training(B)),
    "deleted weights": (lambda p: shutil.rmtree(p.results / f"runs/b/{TAPAS}/seed0/model"), set()),
    "a deleted figure": (lambda p: (p.results / "figures/ranking.pdf").unlink(), REPORT),
}


@pytest.mark.parametrize("name", CHANGES)
def test_a_change_reruns_what_depends_on_it(project, name):
    change, expected = CHANGES[name]
    change(project)
    assert costly(project.due()) == expected


def test_new_data_in_one_experiment_hides_nothing_in_another(project):
    """As if a's run had been trained and tested again on a GPU, and Snakemake then stopped."""
    record = f"results/tiny/runs/a/{TAPAS}/seed0/evaluation.json"
    project.edit(record, '"seconds": ', '"seconds": 1')
    project.edit("test.jsonl", "c1", "c0")
    assert costly(project.due()) == {"score a", "generate b test/own"} | evaluating(B)


def test_a_new_test_set_is_decoded_alone(project):
    run = project.results / f"runs/b/{TAPAS}/seed0"
    before = {path: path.stat().st_mtime_ns for path in [run / "run.json", *run.glob("*/own.*")]}
    project.set("experiments.b.data.test.more", "dev.jsonl")
    project.snakemake("results/tiny/scores.csv")
    assert {path: path.stat().st_mtime_ns for path in before} == before
    assert [row["test_set"] for row in scores(project) if row["experiment"] == "b"] == [
        "own",
        "more",
    ]


def test_an_edit_is_explained_and_can_be_accepted(project):
    run = project.results / f"runs/a/{TAPAS}/seed0"
    weights = sha256(run / "model/model.safetensors")
    code("models/search.py")(project)
    project.set("experiments.b.recipe.steps", 13)
    output = project.snakemake("--dry-run")
    assert "a: 2 runs will be trained again: the code of models/search.py was edited" in output
    assert "b: 1 run will be trained again: recipe.steps changed from 12 to 13" in output

    output = project.tabenc("accept", "--reason", "a constant")
    assert "2 runs accepted" in output
    assert "1 run not accepted, since recipe.steps changed" in output
    assert costly(project.due()) == {"score a"} | training(B)
    (note,) = read_json(run / "run.json")["accepted"]
    assert (note["reason"], note["edited"]) == ("a constant", ["models/search.py"])
    assert sha256(run / "model/model.safetensors") == weights


def test_dropping_weights_never_retrains(project):
    project.set("execution.keep_weights", [OWN])
    assert costly(jobs(project.snakemake())) == {"drop_weights"}
    assert [path.parts[-3] for path in project.results.glob("runs/*/*/*/model")] == [OWN]
    project.set("experiments.b.decoding.beams", 2)
    output = project.snakemake(fails=True)
    assert not [job for job in jobs(output) if job.startswith("train")]
    assert "needs its weights, which were not kept" in output
    status = project.tabenc("status")
    assert "failed" in status.split()[0]
    assert f"logs/evaluate/b/{TAPAS}/seed0.log" in status


def test_a_report_of_an_unfinished_study_leaves_out_what_is_stale(project):
    project.set("experiments.b.recipe.steps", 13)
    project.set("experiments.a.seeds", [0, 1])
    page = project.folder / project.tabenc("report").split()[-1]
    assert page == project.results / "unfinished/report.html"
    assert f"b/{TAPAS}/seed0" in page.read_text()
    assert f"a/{OWN}/seed1" in page.read_text()
    with (page.parent / "scores.csv").open() as file:
        assert {(row["experiment"], row["seed"]) for row in csv.DictReader(file)} == {("a", "0")}
    assert "from 2 finished runs" in project.tabenc("plan")
