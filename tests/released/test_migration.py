"""What earlier releases stored opens whole, and trains nothing again. The jobs run in this process.

make_study.py and make_changed_study.py say what the archives hold.
"""

import os
import shutil
from dataclasses import asdict
from itertools import count
from pathlib import Path

import pytest
import tiny
from extensions import forget
from old_folders import ARCHIVES, CHANGED, unpack

import tabenc
from tabenc.config.load import read_yaml
from tabenc.core.errors import TabencError
from tabenc.core.files import read_json, sha256
from tabenc.data.examples import read_examples
from tabenc.pipeline.commands import single
from tabenc.pipeline.commands.accept import accept
from tabenc.pipeline.commands.prune import prune, unwanted
from tabenc.pipeline.commands.status import statuses
from tabenc.pipeline.identity import examples
from tabenc.pipeline.plan import Plan
from tabenc.pipeline.state import State

STUDY = Path("results/tiny")
LEVELS = STUDY / "runs/levels/TCOL-MBAND-COLPE-B2-E2/seed0"
KILL_EVERY = int(os.environ.get("TABENC_TEST_KILL_EVERY", 11))  # of the changes to the disk
SET_ASIDE = [("tiny.yaml", "0.01", "0.02"), ("own.py", "REACH = 1", "REACH = 0")]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    forget()


def planned():
    return Plan.make(read_yaml(Path("tiny.yaml")), Path("tiny.yaml"))


def edit(path, old, new):
    text = Path(path).read_text()
    assert old in text
    Path(path).write_text(text.replace(old, new))


def states():
    return [(one.state, one.detail) for one in statuses(planned())]


def irreplaceable(folder=STUDY):
    """The checksums of the weights, checkpoints and predictions, wherever they lie."""
    files = (one for one in folder.rglob("*") if one.suffix in (".safetensors", ".pt", ".jsonl"))
    kept = (one for one in files if {"runs", "store"} & set(one.parts))
    # The curves of an unfinished run are written again from its checkpoint.
    whole = (x for x in kept if x.name != "metrics.jsonl" or (x.parent / "run.json").exists())
    return {sha256(one) for one in whole}


@pytest.mark.parametrize("release", [*ARCHIVES, CHANGED])
def test_results_are_read_before_a_start_and_after_it(release):
    unpack(release, Path.cwd())
    before, stood = tabenc.results(STUDY), states()
    old = before.predictions()
    assert len(old) == before.scores["n"].sum()
    assert [state for state, _ in stood].count("done") == len(before.scores)
    tiny.select(planned())
    assert tabenc.results(STUDY).predictions().equals(old)
    assert states() == stood


def test_adapters_and_a_users_levels_are_current_and_answer():
    unpack(CHANGED, Path.cwd())
    before, plan = irreplaceable(), planned()
    assert not tiny.finish(plan)
    assert irreplaceable() == before
    assert not (STUDY / "store").exists()
    for run in plan.study.runs():
        stored = tiny.lines(plan.folder.predictions(run, "in_domain"))
        model = tabenc.load(plan.folder.run(run) / "model", extensions="own.py")
        asked = read_examples(plan.folder.test_set(run.experiment, "in_domain"))
        found = [model.ask(asdict(one.table), one.question) for one in asked]
        assert found == [line["prediction"] for line in stored]


@pytest.mark.parametrize("started_first", [False, True])
@pytest.mark.parametrize("change", SET_ASIDE)
def test_a_run_that_was_set_aside_comes_back(change, started_first):
    unpack(CHANGED, Path.cwd())
    current = sha256(LEVELS / "model/model.safetensors")
    stored = {sha256(one) for one in STUDY.glob("store/**/model.safetensors")}
    if started_first:
        tiny.finish(planned())
    edit(*change)
    assert {state for state, _ in states()} == {"done"}
    assert not tiny.finish(planned())
    assert sha256(LEVELS / "model/model.safetensors") in stored - {current}
    assert len(list(LEVELS.glob("events.out.tfevents.*"))) == 1
    edit(change[0], *reversed(change[1:]))
    assert not tiny.finish(planned())
    assert sha256(LEVELS / "model/model.safetensors") == current


def test_a_stopped_run_that_was_set_aside_resumes(caplog):
    caplog.set_level("INFO", "tabenc")
    unpack(CHANGED, Path.cwd())
    (checkpoint,) = STUDY.glob("store/**/step-*.pt")
    tiny.finish(planned())
    edit("tiny.yaml", "steps: 20", "steps: 300")
    assert len(tiny.finish(planned())) == 1
    assert f"resuming at step {int(checkpoint.stem.removeprefix('step-'))}" in caplog.text


def test_the_runs_that_were_set_aside_can_be_pruned():
    unpack(CHANGED, Path.cwd())
    assert len(unwanted(planned())) == 3
    tiny.select(plan := planned())
    prune(plan, unwanted(plan))
    assert len({sha256(one) for one in STUDY.rglob("model.safetensors")}) == 2
    assert not list(STUDY.rglob("*.pt"))
    assert not tiny.finish(plan)


@pytest.mark.parametrize("started_first", [False, True])
@pytest.mark.parametrize(
    "change",
    [("own.py", "<= REACH", "< REACH"), ("own.py", "COUNT(", "MAX(")],
    ids=["a mask", "a template"],
)
def test_an_edit_of_an_extension_is_seen_before_the_first_start_too(change, started_first):
    unpack(CHANGED, Path.cwd())
    if started_first:
        tiny.finish(planned())
    edit(*change)
    assert states()[0][0] == "waiting"


def test_accepting_before_the_first_start_takes_no_run_that_was_set_aside():
    unpack(CHANGED, Path.cwd())
    shutil.rmtree(LEVELS)  # which leaves the run with the other mask
    edit("own.py", "near_rows", "close_rows")
    accept(planned(), "a new name")
    assert states()[0][0] == "waiting"


@pytest.mark.parametrize("steps_at_first", [4, 5])
def test_an_edit_of_a_chat_template_is_seen_after_the_first_start(steps_at_first):
    unpack(CHANGED, Path.cwd())
    edit("tiny.yaml", "steps: 4", f"steps: {steps_at_first}")
    tiny.select(planned())
    edit("tiny.yaml", f"steps: {steps_at_first}", "steps: 4")
    assert [state for state, _ in states()] == ["done", "done"]
    edit("tokenizer/chat_template.jinja", "assistant", "model")
    assert [state for state, _ in states()] == ["done", "waiting"]


@pytest.mark.parametrize("release", ARCHIVES)
def test_an_edit_of_a_data_file_is_seen_before_the_first_start(release):
    unpack(release, Path.cwd())
    edit("table.csv", "3,7", "4,7")
    assert [state for state, _ in states()] == ["done", "done", "waiting", "waiting"]
    tiny.select(planned())
    edit("table.csv", "4,7", "3,7")
    assert [state for state, _ in states()] == ["done", "done", "done", "waiting"]


def test_a_lone_run_is_not_trained_again_and_not_replaced_unasked():
    unpack(CHANGED, Path.cwd())
    shutil.copytree(LEVELS, out := Path("out"))
    (out / "state").mkdir()
    finished = read_json(out / "run.json")["finished"]

    def train(*settings):
        given = LEVELS.parent.name, 0, out, Path("tiny.yaml"), "levels", {}, settings, "cpu"
        return single.train(*single.one_run(*given), replace=False)

    with pytest.raises(TabencError, match="holds another run"):
        train("recipe.steps=3")
    assert train()["finished"] == finished


class Killed(BaseException):
    pass


def die_at(patch, last):
    """Make that change to the disk fail, and every later one, as if the process had been killed."""
    changes = count(1)

    def counted(function):
        def change(*arguments, **named):
            if "lease" not in str(arguments[0]) and next(changes) >= last:
                raise Killed
            return function(*arguments, **named)

        return change

    for name in ("rename", "replace", "unlink", "rmdir", "link"):
        patch.setattr(os, name, counted(getattr(os, name)))


@pytest.mark.workflow
@pytest.mark.parametrize("release", ["1ead76f", CHANGED])
def test_a_migration_that_is_killed_at_any_point_loses_nothing(release, tmp_path, monkeypatch):
    monkeypatch.setattr(examples, "STREAM_EXAMPLES", 5)  # they are drawn again at every start
    unpack(release, Path.cwd())
    original = shutil.copytree(STUDY, tmp_path / "original")
    before, stood, plan = irreplaceable(), states(), planned()
    results = [len(State(plan).results(run)) for run in plan.study.runs()]
    for last in count(1, KILL_EVERY):
        shutil.rmtree(STUDY)
        shutil.copytree(original, STUDY)
        with monkeypatch.context() as patch:
            die_at(patch, last)
            try:
                tiny.select(plan)
                break
            except Killed:
                pass
        for _ in ("after the kill", "after the next start"):
            assert [state for state, _ in states()] == [state for state, _ in stood]
            assert irreplaceable() >= before
            tiny.select(plan)
        state = State(plan)
        assert all(map(state.is_in_place, plan.study.runs()))
        assert [len(state.results(run)) for run in plan.study.runs()] == results
    assert last > 50
