"""When scores, statistics and the report are due. The jobs run without Snakemake."""

import csv
import json
import shutil
from pathlib import Path

import pytest
import tiny

from tabenc.core.errors import TabencError
from tabenc.pipeline.identity.examples import Checksums
from tabenc.pipeline.jobs import data, results
from tabenc.pipeline.plan import Plan
from tabenc.pipeline.start.notices import notices
from tabenc.pipeline.state import State
from tabenc.pipeline.storage import predictions
from tabenc.pipeline.storage.predictions import Predictions
from tabenc.pipeline.storage.runs import Result

TABLE = {"header": ["c0", "c1"], "rows": [["1", "7"]]}


def write_examples(name, question="c1", answers=("7",)):
    example = {"table": TABLE, "question": question, "answers": answers}
    Path(name).write_text("".join(json.dumps(example | {"id": n}) + "\n" for n in "ab"))


def config(train="train.jsonl", test="test.jsonl"):
    settings = tiny.config(recipe={"steps": 2}) | {"execution": {"keep_weights": "none"}}
    files = {"train": train, "validation": train, "test": {"own": test}}
    settings["experiments"]["a"]["data"] = files
    return settings


def planned(**files):
    return Plan.make(config(**files), Path("tiny.yaml"))


def due(plan):
    return {step.name[0] for step in plan.steps() if step.stale_reason()}


def draw_and_report(plan):
    """Stamp the last two steps, with empty files for the slow figures and the report."""
    for step in map(plan.step, ("figures", "report")):
        with step.stamping():
            for path in step.outputs:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.touch()


@pytest.fixture
def plan(tmp_path, monkeypatch):
    """That of a finished study of one run, which has kept no weights."""
    monkeypatch.chdir(tmp_path)
    write_examples("train.jsonl", question="c0", answers=["1"])
    write_examples("test.jsonl")
    plan = tiny.plan(Path("results/tiny"), config())
    for job in (tiny.train, tiny.evaluate):
        job(plan, *plan.study.runs())
    results.score(plan, "a")
    results.analyse(plan)
    draw_and_report(plan)
    assert not due(plan)
    return plan


def test_a_renamed_file_makes_the_report_due_and_no_run(plan):
    for split in ("train", "test"):
        Path(f"{split}.jsonl").rename("renamed.jsonl")
        renamed = planned(**{split: "renamed.jsonl"})
        assert due(renamed) == {"score", "analyse", "figures", "report"}
        assert State(renamed).shows_evaluation(*plan.study.runs())
        Path("renamed.jsonl").rename(f"{split}.jsonl")


def test_each_step_is_due_once_the_one_before_it_has_been_done_for_a_retrained_run(plan):
    """No file's time is asked: a copy of the study may have given them all the same."""
    shutil.rmtree("results/tiny/runs")
    tiny.select(plan := planned())
    for job in (tiny.train, tiny.evaluate):
        job(plan, *plan.study.runs())
    results.score(plan, "a")
    assert "analyse" in due(plan)
    results.analyse(plan)
    assert "figures" in due(plan)
    with plan.step("figures").stamping():
        pass
    assert due(plan) == {"report"}


def test_a_corrected_answer_is_scored_with_no_weights_and_another_question_is_not(plan):
    (run,) = plan.study.runs()
    assert not (plan.folder.run(run) / "model").exists()
    predicted = tiny.lines(plan.folder.predictions(run, "own"))[0]["prediction"]

    def start(**example):
        """Whether the run is to be evaluated after that edit of the test file."""
        write_examples("test.jsonl", **example)
        due = bool(State(now := planned()).evaluation_reason(run))
        assert bool(notices(State(now))) == due
        tiny.select(now)
        data.generate(now, "a", "test/own")
        return due

    def accuracy():
        results.score(planned(), "a")
        with (plan.folder.scoring("a") / "scores.csv").open() as file:
            return float(next(csv.DictReader(file))["accuracy"])

    assert not start(answers=predicted)
    assert accuracy() == 100
    assert start(question="c0 and c1")
    assert not start(answers=["never predicted"])
    assert accuracy() == 0


def test_predictions_for_other_questions_are_never_scored(plan):
    write_examples("test.jsonl", question="c0 and c1")
    with pytest.raises(TabencError, match="a/test/own have changed"):
        results.report_so_far(planned())
    data.generate(planned(), "a", "test/own")
    with pytest.raises(TabencError, match="seed0 is out of date"):
        results.score(planned(), "a")


@pytest.mark.parametrize("latest", ["first", "second"])
def test_a_corrected_test_set_takes_the_latest_predictions_on_its_questions(latest, tmp_path):
    basis = {"settings": {}, "code": {}}
    run = {"weights_sha256": "w"}
    kept = Predictions(Result(tmp_path, "key"), run)
    (file := tmp_path / "predictions.jsonl").write_text("{}\n")
    for one in ("first", "second"):
        checksums = {"examples_sha256": one, "questions_sha256": "same"}
        kept.keep(run | checksums | {"basis": basis, "planned": one == latest}, file)
    wanted = predictions.TestSet("own", basis, Checksums("corrected", "same", "third"))
    entry, _ = kept.find([wanted])["own"]
    assert entry["examples_sha256"] == latest
