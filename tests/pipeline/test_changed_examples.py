"""A run depends on its examples, and not on the files or the code that they came from."""

import gzip
import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
import tiny

from tabenc.core.errors import TabencError
from tabenc.data import prepare
from tabenc.data.synthetic import Generator
from tabenc.pipeline.commands.accept import accept
from tabenc.pipeline.commands.prune import unwanted
from tabenc.pipeline.jobs import data, results
from tabenc.pipeline.plan import Plan
from tabenc.pipeline.state import State


def write_examples(name, cell, indent=""):
    table = {"header": ["c0", "c1"], "rows": [[name, cell]]}
    example = {"table": table, "question": "c1", "answers": [cell]}
    Path(name).write_text("".join(f"{indent}{json.dumps(example | {'id': n})}\n" for n in "ab"))


def planned(upgraded=False):
    """Experiment a is on generated tables, b on a file with a date, and c on one without."""
    config = tiny.config(recipe={"steps": 2})
    for name, file in [("b", "dated.jsonl"), ("c", "plain.jsonl")]:
        files = {"train": file, "validation": "dev.jsonl", "test": {"own": "dev.jsonl"}}
        config["experiments"][name] = tiny.experiment(recipe={"steps": 2}) | {"data": files}
    plan = Plan.make(config, Path("tiny.yaml"))
    code = plan.code | {"generate": plan.code["generate"] | {"data/dates.py": "mended"}}
    return replace(plan, code=code) if upgraded else plan


def due(plan):
    return [run.experiment for run in plan.study.runs() if State(plan).evaluation_reason(run)]


@pytest.fixture(autouse=True)
def finished(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, cell in [("dated.jsonl", "45000"), ("plain.jsonl", "7"), ("dev.jsonl", "8")]:
        write_examples(name, cell)
    assert len(tiny.finish(planned())) == 3


def mend_the_reader(patch):
    read = prepare.iter_examples

    def read_dates(path):
        for one in read(path):
            yield replace(one, answers=["2023-03-15"]) if one.answers == ["45000"] else one

    patch.setattr(prepare, "iter_examples", read_dates)


@pytest.mark.parametrize("data_is_deleted", [False, True])
def test_a_mended_reader_retrains_the_runs_whose_examples_changed(monkeypatch, data_is_deleted):
    if data_is_deleted:
        shutil.rmtree("results/tiny/data")
    with monkeypatch.context() as patch:
        mend_the_reader(patch)
        plan = planned(upgraded=True)
        assert due(plan) == ["b"]
        assert "train examples changed" in State(plan).training_reason(*plan.study.runs("b"))
        assert not unwanted(plan)  # until its successor has finished
        accept(plan, "")
        assert tiny.finish(plan) == plan.study.runs("b")
    assert not tiny.finish(planned())  # the run on the old examples is still there


def test_examples_that_change_with_no_edit_are_never_scored_on_the_old_model(monkeypatch):
    """As when a library that a reader uses is upgraded between the planning and the job."""
    mend_the_reader(monkeypatch)
    data.generate(plan := planned(), "b", "train")
    with pytest.raises(TabencError, match="out of date"):
        results.score(plan, "b")
    assert due(planned()) == ["b"]


def test_a_changed_stream_retrains_its_runs(monkeypatch):
    draw = Generator.__getitem__

    def rarely_otherwise(self, index):
        example = draw(self, index)
        return replace(example, question="select c0") if index == 700 else example

    assert not due(planned(upgraded=True))
    monkeypatch.setattr(Generator, "__getitem__", rarely_otherwise)
    assert due(planned(upgraded=True)) == ["a"]


def test_the_same_examples_in_other_bytes_retrain_nothing(monkeypatch):
    write_examples("plain.jsonl", "7", indent=" ")
    before = Path("results/tiny/data/b/train.jsonl.gz").read_bytes()
    stored = gzip.GzipFile  # and then another build of zlib compresses them
    monkeypatch.setattr(
        gzip,
        "GzipFile",
        lambda name, mode, level, *rest, **named: stored(name, mode, 0, *rest, **named),
    )
    plan = planned(upgraded=True)
    assert not due(plan)
    assert not tiny.finish(plan)
    assert Path("results/tiny/data/b/train.jsonl.gz").read_bytes() != before


def test_a_mistake_in_a_file_costs_no_run():
    Path("plain.jsonl").write_text('{"id": "a"}\n')
    tiny.select(plan := planned())
    assert not unwanted(plan)
    write_examples("plain.jsonl", "7")
    assert not tiny.finish(planned())
