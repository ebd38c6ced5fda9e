"""A folder that `model.tokenizer` names counts with its chat template and its end token."""

import shutil
from pathlib import Path

import pytest
import tiny
import yaml

from tabenc.core.errors import TabencError
from tabenc.pipeline.commands import single
from tabenc.pipeline.identity.checksums import of_model
from tabenc.pipeline.plan import Plan
from tabenc.pipeline.state import State
from tabenc.pipeline.storage.runs import RunFolder

FILES = ["chat_template.jinja", "tokenizer_config.json"]


@pytest.fixture(autouse=True)
def tokenizer(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mine").mkdir()
    for name in ("tokenizer.json", *FILES):
        Path("mine", name).write_text("{}")


def planned(**changes):
    """The plan of a run that is never trained, so its backbone is never fetched."""
    model = {"scratch": None, "backbone": "some/decoder", "tokenizer": "mine"}
    return Plan.make(tiny.config(model=model, **changes), Path("tiny.yaml"))


def store_runs(plan, by_release_0_1):
    for run in plan.study.runs():
        basis = plan.training(run)
        if by_release_0_1:
            basis["settings"]["model"].pop("tokenizer_config", None)
            assert basis["settings"]["model"]["tokenizer"] == of_model(Path("mine"))
        RunFolder(plan.folder.run(run)).save({"format": 2, "basis": basis, "accepted": []})


def is_due(**changes):
    plan = planned(**changes)
    return any(map(State(plan).training_reason, plan.study.runs()))


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("by_release_0_1", [False, True])
def test_an_edit_makes_the_run_due_and_an_upgrade_does_not(name, by_release_0_1):
    store_runs(planned(), by_release_0_1)
    assert not is_due()
    tiny.select(planned())

    for text, due in [("{ }", True), ("{}", False)]:
        Path("mine", name).write_text(text)
        assert is_due() == due
        tiny.select(planned())
        assert is_due() == due


def test_an_upgrade_keeps_the_runs_of_two_folders_that_differ_in_the_template_alone():
    (shutil.copytree("mine", Path("other")) / FILES[0]).write_text("{ }")
    sweep = {"model.tokenizer": ["mine", "other"]}
    store_runs(planned(sweep=sweep), by_release_0_1=True)
    tiny.select(planned(sweep=sweep))
    assert not is_due(sweep=sweep)


def test_a_run_from_scratch_with_that_tokenizer_makes_no_other_run_due():
    def both():
        config = planned().config
        config["experiments"]["b"] = tiny.experiment(model={"tokenizer": "mine"})
        return Plan.make(config, Path("tiny.yaml"))

    tiny.select(first := both())
    store_runs(first, by_release_0_1=False)
    assert not any(map(State(both()).training_reason, first.study.runs()))


def test_an_edit_also_outdates_a_lone_run_of_release_0_1(monkeypatch):
    def lone():
        Path("tiny.yaml").write_text(yaml.safe_dump(planned().config))
        return single.one_run("TAPAS", 0, Path("out"), Path("tiny.yaml"), None, {}, [], "cpu")

    monkeypatch.setattr(Plan, "steps", lambda _: [])  # no data is made, and nothing is trained
    monkeypatch.setattr(single, "train_run", lambda _: None)
    Path("out/state").mkdir(parents=True)
    store_runs(lone()[0], by_release_0_1=True)
    single.train(*lone(), replace=False)
    Path("mine", FILES[0]).write_text("{ }")
    with pytest.raises(TabencError, match="holds another run"):
        single.train(*lone(), replace=False)
