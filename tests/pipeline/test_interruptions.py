"""However a run is interrupted, it ends bit for bit as one that was left alone."""

import multiprocessing
import os
import resource
import signal
import subprocess
import time
from dataclasses import replace
from functools import partial

import pytest
import tiny
import torch
from torch.utils.data import DataLoader

from tabenc.core.errors import TabencError
from tabenc.core.files import read_json, sha256
from tabenc.pipeline.commands.accept import ACCEPTED, accept
from tabenc.pipeline.commands.status import statuses
from tabenc.pipeline.jobs.train import run_spec
from tabenc.pipeline.plan import Forced
from tabenc.pipeline.state import State
from tabenc.pipeline.storage.lock import is_being_written
from tabenc.pipeline.storage.runs import RunFolder
from tabenc.training.batches import Batches
from tabenc.training.loop import Trainer
from tabenc.training.validation import Validation

CONFIG = tiny.config() | {"execution": {"checkpoint_minutes": 1e-9}}  # after every step
SELDOM = tiny.config()
pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")


def outcome(plan):
    """Finish the run, and return all of it but its times."""
    (run,) = plan.study.runs()
    tiny.train(plan, run)
    tiny.evaluate(plan, run)
    folder = plan.folder.run(run)
    record = read_json(folder / "run.json")
    return {
        "weights": sha256(folder / "model/model.safetensors"),
        "metrics": [line | {"seconds": 0} for line in tiny.lines(folder / "metrics.jsonl")],
        "predictions": (folder / "predictions/in_domain.jsonl").read_text(),
        "record": {key: record[key] for key in ("steps", "best_step", "best_accuracy", "data")},
        "left over": sorted(path.name for path in (folder / "work").iterdir()),
    }


@pytest.fixture(autouse=True)
def rising_accuracy(monkeypatch):
    """So that the best checkpoint is a late one, and depends on every step before it."""
    measure = Validation.accuracy

    def accuracy(self, on_batch):
        measure(self, on_batch)
        return self.model.backbone.lm_head.weight.abs().sum().item()

    monkeypatch.setattr(Validation, "accuracy", accuracy)


@pytest.fixture
def alone(tmp_path):
    found = outcome(tiny.plan(tmp_path / "alone", SELDOM))
    assert found["record"]["best_step"] == 12
    return found


def job(plan, step, action):
    """Start training in another process, which does `action` once it has taken `step` steps."""

    def train():
        learn = Trainer._learn

        def learn_and_act(self, batch):
            learn(self, batch)
            if self.progress.step == step:
                action()

        Trainer._learn = learn_and_act
        try:
            tiny.train(plan, plan.study.runs()[0])
        except TabencError as error:
            (plan.folder.root / "error").write_text(str(error))
            os._exit(1)

    process = multiprocessing.get_context("fork").Process(target=train)
    process.start()
    return process


def ended(process):
    process.join(60)
    return process.exitcode


def send(*signals):
    return lambda: [os.kill(os.getpid(), number) for number in signals]


def wait_to_be_asked(folder, paused):
    def wait():
        paused.set()
        while not (folder / "work/handover").exists():
            time.sleep(0.05)
        time.sleep(2)  # a job looks this often

    return wait


def checkpoints(plan):
    return sorted(plan.folder.root.glob("runs/*/*/*/work/*/step-*.pt"))


def left_over(plan):
    """The part of an `outcome` beside which one stopped run's checkpoint is kept."""
    (checkpoint,) = checkpoints(plan)
    return {"left over": [checkpoint.parent.name]}


@pytest.mark.parametrize("step", [1, 3, 4, 7, 12])
def test_sigterm_even_twice(tmp_path, alone, step):
    plan = tiny.plan(tmp_path / "study", SELDOM)
    assert ended(job(plan, step, send(signal.SIGTERM, signal.SIGTERM))) == 1
    assert [path.name for path in checkpoints(plan)] == [f"step-{step:09d}.pt"]
    assert statuses(plan)[0][1:] == ("waiting", f"step {step} of 12")
    assert outcome(plan) == alone


def test_without_dropout(tmp_path):
    config = tiny.config(model={"dropout": 0})
    plan = tiny.plan(tmp_path / "study", config)
    assert ended(job(plan, 7, send(signal.SIGTERM))) == 1
    assert outcome(plan) == outcome(tiny.plan(tmp_path / "alone", config))


@pytest.mark.parametrize("config", [CONFIG, SELDOM])
def test_sigkill_again_and_again(tmp_path, alone, config):
    plan = tiny.plan(tmp_path / "study", config)
    for step in (2, 5, 9):
        assert ended(job(plan, step, send(signal.SIGKILL))) == -signal.SIGKILL
    assert statuses(plan)[0].state == "failed"
    assert outcome(plan) == alone


def test_a_kill_while_a_checkpoint_is_written(tmp_path, alone):
    def die_in_the_next_save():
        def save(state, file):
            file.write(b"PK half a checkpoint")
            file.flush()
            os.kill(os.getpid(), signal.SIGKILL)

        torch.save = save

    plan = tiny.plan(tmp_path / "study", CONFIG)
    assert ended(job(plan, 6, die_in_the_next_save)) == -signal.SIGKILL
    assert list(checkpoints(plan)[-1].parent.glob(".partial-*"))
    assert outcome(plan) == alone


@pytest.mark.parametrize(
    "damage",
    [lambda data: data[: len(data) // 2], lambda data: data[:90000] + bytes(9) + data[90009:]],
    ids=["truncated", "altered"],
)
def test_a_damaged_newest_checkpoint(tmp_path, alone, damage, caplog):
    caplog.set_level("INFO", "tabenc")
    plan = tiny.plan(tmp_path / "study", CONFIG)
    ended(job(plan, 7, send(signal.SIGKILL)))
    newest = checkpoints(plan)[-1]
    newest.write_bytes(damage(newest.read_bytes()))
    assert outcome(plan) == alone
    assert "resuming at step 5" in caplog.text


@pytest.mark.parametrize("step", [6, 12], ids=["in a checkpoint", "in the model"])
def test_a_full_disk(tmp_path, alone, step):
    def fill():  # writes then fail partway, as they do on a full disk
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))

    plan = tiny.plan(tmp_path / "study", CONFIG)
    assert ended(job(plan, step, fill)) != 0
    assert "cannot write" in (plan.folder.root / "error").read_text()
    assert checkpoints(plan)[-1].name == f"step-{step - 1:09d}.pt"
    assert outcome(plan) == alone


def test_a_second_job_takes_over_from_the_first(tmp_path, alone, caplog):
    caplog.set_level("INFO", "tabenc")
    plan = tiny.plan(tmp_path / "study", SELDOM)
    folder, paused = plan.folder.run(plan.study.runs()[0]), multiprocessing.Event()

    first = job(plan, 5, wait_to_be_asked(folder, paused))
    assert paused.wait(60)
    assert is_being_written(RunFolder(folder))
    assert statuses(plan)[0].state == "running"
    assert outcome(plan) == alone
    assert ended(first) == 1
    assert "resuming at step 5" in caplog.text


def test_other_settings_never_resume_from_the_old_checkpoint(tmp_path, alone):
    old = tiny.plan(tmp_path / "study", tiny.config(recipe={"learning_rate": 0.5}))
    assert ended(job(old, 5, send(signal.SIGTERM))) == 1
    assert outcome(tiny.plan(tmp_path / "study", SELDOM)) == alone | left_over(old)
    back = tiny.plan(tmp_path / "study", tiny.config(recipe={"learning_rate": 0.5}))
    assert statuses(back)[0][1:] == ("waiting", "step 5 of 12")
    assert [path.name for path in checkpoints(back)] == ["step-000000005.pt"]


def test_a_change_of_settings_stops_the_job_of_the_old_ones_and_keeps_its_work(tmp_path, alone):
    old = tiny.plan(tmp_path / "study", tiny.config(recipe={"learning_rate": 0.5}))
    folder, paused = old.folder.run(old.study.runs()[0]), multiprocessing.Event()
    first = job(old, 5, wait_to_be_asked(folder, paused))
    assert paused.wait(60)
    assert outcome(tiny.plan(tmp_path / "study", SELDOM)) == alone | left_over(old)
    assert ended(first) == 1
    assert list(folder.glob("work/*/step-000000005.pt"))


def test_a_forced_run_keeps_the_old_one_until_it_is_whole(tmp_path, alone, caplog):
    caplog.set_level("INFO", "tabenc")
    plan = tiny.plan(tmp_path / "alone", SELDOM)
    forced = replace(plan, forced=Forced({"train"}))
    assert ended(job(forced, 5, send(signal.SIGTERM))) == 1
    record = plan.folder.run(plan.study.runs()[0]) / "run.json"
    record.unlink()  # as Snakemake does
    assert outcome(plan) == alone | left_over(plan)
    assert read_json(record)["planned"] < forced.time
    assert "resuming" not in caplog.text

    assert outcome(forced) == alone
    assert "resuming at step 5" in caplog.text
    assert read_json(record)["planned"] == forced.time
    assert ended(job(forced, 1, send(signal.SIGKILL))) == 0  # a retry of it takes no step


def test_a_job_that_fails_just_after_its_run_has_finished_loses_nothing(tmp_path):
    plan = tiny.plan(tmp_path, SELDOM)
    (run,) = plan.study.runs()
    tiny.train(plan, run)
    record = plan.folder.run(run) / "run.json"
    before = record.read_bytes()
    for restore in (tiny.select, lambda plan: ended(job(plan, 1, send(signal.SIGKILL)))):
        record.unlink()  # as Snakemake does
        assert not restore(plan)
        assert record.read_bytes() == before


def test_a_job_of_an_earlier_plan_leaves_later_work_alone(tmp_path, alone):
    old = tiny.plan(tmp_path / "study", tiny.config(recipe={"learning_rate": 0.5}))
    new = tiny.plan(tmp_path / "study", SELDOM)
    assert ended(job(new, 5, send(signal.SIGTERM))) == 1
    for _ in ("with a checkpoint", "finished"):
        with pytest.raises(TabencError, match="belongs to a later config"):
            tiny.train(old, old.study.runs()[0])
        assert checkpoints(new) or statuses(new)[0].state == "done"
        assert outcome(new) == alone


def test_accepting_an_edit_keeps_an_unfinished_runs_checkpoint(tmp_path, alone):
    old = tiny.plan(tmp_path / "study", SELDOM)
    assert ended(job(old, 5, send(signal.SIGTERM))) == 1
    new = replace(old, code=old.code | {"train": {"models/model.py": "edited"}}, time=time.time())
    assert accept(new, "a test") == {f"{ACCEPTED}, despite the edit of models/model.py": 1}
    tiny.select(new)
    with pytest.raises(TabencError, match="belongs to a later config"):
        tiny.train(old, old.study.runs()[0])
    assert ended(job(new, 1, send(signal.SIGKILL))) == 0  # it never takes step 1 again
    assert outcome(new) == alone


@pytest.mark.filterwarnings("ignore:.*pin_memory")
def test_a_gpus_batch_makers_outlive_slurms_signal_but_not_their_job(tmp_path):
    plan = tiny.plan(tmp_path, SELDOM)
    spec = run_spec(State(plan), plan.study.runs()[0])
    batches = Batches(spec, tiny.model(spec.encoding), on_gpu=True).starting_at(0)
    workers = multiprocessing.active_children()
    for _ in workers:  # each has begun once it has made a batch
        next(batches)
    for worker in workers:
        subprocess.run(["sh", "-c", f"kill -TERM {worker.pid}"], check=True)
    assert len([next(batches) for _ in range(12 - len(workers))]) == 12 - len(workers)
    worker, *_ = multiprocessing.active_children()
    worker.terminate()  # as Python does when it exits after an error
    assert ended(worker) == 0


@pytest.mark.filterwarnings("ignore:.*pin_memory")
def test_a_gpus_batches_arrive_though_tmpdir_is_too_long_for_a_socket(tmp_path, monkeypatch):
    plan = tiny.plan(tmp_path, SELDOM)
    spec = run_spec(State(plan), plan.study.runs()[0])
    source = Batches(spec, tiny.model(spec.encoding), on_gpu=True)
    (long := tmp_path / ("scratch" * 16)).mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(long))
    monkeypatch.setitem(multiprocessing.current_process()._config, "tempdir", None)
    monkeypatch.setattr("tabenc.training.batches.DataLoader", partial(DataLoader, timeout=20))
    (arrived,), (made,) = next(source.starting_at(3)).parts, source[3].parts
    assert all(map(torch.equal, arrived, made))
