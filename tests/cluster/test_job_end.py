"""How a job sees its end coming, which stopped jobs requeue themselves, and which must fail."""

from types import SimpleNamespace

import pytest
import tiny
from mock_slurm import calls, mock

from tabenc.core.errors import TabencError
from tabenc.pipeline.jobs import gpus
from tabenc.pipeline.slurm import job
from tabenc.training.loop import Trainer
from tabenc.training.watch import Stopped, Watch


@pytest.fixture(autouse=True)
def in_a_job(tmp_path, monkeypatch):
    monkeypatch.setenv("SLURM_JOB_ID", "7")
    monkeypatch.setenv(job.STOP_FILE, str(tmp_path / "stop"))


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)
    monkeypatch.setattr(job, "time", clock)
    return clock


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ("echo RUNNING rule_train_wildcards_a", ["requeue 7"]),
        ("echo COMPLETING rule_train_wildcards_a", []),  # it was cancelled
        ("echo 'RUNNING (null)'", []),  # the user's own job, with Snakemake inside it
        ("exit 1", []),
    ],
)
def test_only_a_running_job_of_snakemakes_is_requeued(tmp_path, monkeypatch, answer, expected):
    mock(tmp_path, monkeypatch, squeue=answer, scontrol="")
    job.requeue()
    assert calls(tmp_path, "scontrol") == expected


@pytest.mark.parametrize(
    ("left", "stops_after", "then_left"),
    [("1-02:03:04", 93_784 - 300, "5:00"), ("1:00:00", 3300, "4:59"), ("2:00", 90, "0:30")],
)
def test_a_job_stops_before_its_limit(tmp_path, monkeypatch, clock, left, stops_after, then_left):
    mock(tmp_path, monkeypatch, squeue=f"echo {left}")
    is_ending = job.JobEnd()
    clock.now = stops_after - 1
    assert not is_ending() and len(calls(tmp_path, "squeue")) == 1
    mock(tmp_path, monkeypatch, squeue=f"echo {then_left}")
    clock.now = stops_after
    assert is_ending()


@pytest.mark.parametrize("later", ["echo 9:00:00", "echo UNLIMITED"])
def test_a_limit_that_was_raised_stops_nothing(tmp_path, monkeypatch, clock, later):
    mock(tmp_path, monkeypatch, squeue="echo 1:00:00")
    is_ending = job.JobEnd()
    mock(tmp_path, monkeypatch, squeue=later)
    clock.now = 3500
    assert not is_ending()


def test_a_run_that_no_signal_reaches_saves_and_may_be_requeued(tmp_path, monkeypatch):
    mock(tmp_path, monkeypatch, squeue="exit 1")
    plan, learn, report = tiny.plan(tmp_path / "study", tiny.config()), Trainer._learn, Watch.report

    def learn_until_told(self, batch):
        learn(self, batch)
        if self.progress.step == 5:
            (tmp_path / "stop").touch()

    monkeypatch.setattr(Trainer, "_learn", learn_until_told)
    monkeypatch.setattr(Watch, "report", lambda w, *a: setattr(w, "_looked", 0) or report(w, *a))
    with pytest.raises(Stopped, match="step 5") as stop:
        tiny.train(plan, *plan.study.runs())
    assert stop.value.may_requeue
    assert list(plan.folder.root.glob("runs/*/*/*/work/*/step-000000005.pt"))


@pytest.mark.parametrize("variable", ["SLURM_STEP_GPUS", "SLURM_JOB_GPUS"])
def test_a_job_whose_gpu_has_a_broken_driver_does_not_take_the_cpu(tmp_path, monkeypatch, variable):
    mock(tmp_path, monkeypatch, **{"nvidia-smi": "echo Driver/library version mismatch; exit 18"})
    assert gpus.visible() == []
    monkeypatch.setenv(variable, "0")
    with pytest.raises(TabencError, match="version mismatch"):
        gpus.visible()
