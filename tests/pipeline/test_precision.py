"""The precision is no part of a run's identity, and the runs of an experiment share one."""

import multiprocessing
import time

import pytest
import tiny
import torch

from tabenc.core import processor
from tabenc.core.errors import TabencError
from tabenc.core.files import read_json
from tabenc.models import device as devices
from tabenc.pipeline.state import State
from tabenc.training.watch import Stopped, Watch


def study(folder, precision):
    config = tiny.config(seeds=[0, 1], recipe={"steps": 4})
    config["experiments"]["b"] = tiny.experiment(recipe={"steps": 4})
    return tiny.plan(folder, config | {"execution": {"precision": precision}})


@pytest.fixture
def used(monkeypatch):
    """Train and test a run. Returns what it records, and the types that it computed in."""
    seen, linear = set(), torch.nn.functional.linear

    def watched(*arguments):
        seen.add((product := linear(*arguments)).dtype)
        return product

    def run_it(plan, run):
        seen.clear()
        tiny.train(plan, run)
        tiny.evaluate(plan, run)
        return read_json(plan.folder.run(run) / "run.json")["precision"], seen

    monkeypatch.setattr(torch.nn.functional, "linear", watched)
    return run_it


def test_under_auto_a_new_run_takes_its_experiments_precision(tmp_path, used):
    plan = study(tmp_path, "bf16")
    first, second, of_another_experiment = plan.study.runs()
    assert used(plan, first) == ("bf16", {torch.bfloat16})
    plan = study(tmp_path, "auto")
    assert State(plan).shows_evaluation(first)
    assert used(plan, second) == ("bf16", {torch.bfloat16})
    assert used(plan, of_another_experiment) == ("fp32", {torch.float32})


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_runs_that_start_at_once_on_different_cards_share_a_precision(tmp_path):
    plan = study(tmp_path, "auto")

    def train(run, fastest):
        devices.fastest_precision = lambda *_: time.sleep(1) or fastest
        tiny.train(plan, run)

    runs, fork = plan.study.runs("a"), multiprocessing.get_context("fork")
    jobs = [
        fork.Process(target=train, args=pair) for pair in zip(runs, ("fp32", "bf16"), strict=True)
    ]
    for job in jobs:
        job.start()
    for job in jobs:
        job.join(60)
    assert len({read_json(plan.folder.run(run) / "run.json")["precision"] for run in runs}) == 1


def test_another_precision_is_refused_once_an_experiment_has_runs(tmp_path, used, monkeypatch):
    plan = study(tmp_path, "bf16")
    first, second, _ = plan.study.runs()
    tiny.train(plan, first)
    with pytest.raises(TabencError, match="other runs use bf16"):
        tiny.train(study(tmp_path, "fp32"), second)
    monkeypatch.setattr(devices, "_cannot_use_bfloat16", lambda device: True)
    with pytest.raises(TabencError, match="a mixture would confound"):
        tiny.evaluate(study(tmp_path, "auto"), first)


def test_a_resumed_run_keeps_its_precision(tmp_path, used, monkeypatch):
    plan = study(tmp_path, "bf16")
    run = plan.study.runs()[0]
    with monkeypatch.context() as patch, pytest.raises(Stopped):
        patch.setattr(Watch, "report", tiny.stop_at(2))
        tiny.train(plan, run)
    assert used(study(tmp_path, "fp32"), run)[0] == "bf16"


@pytest.mark.parametrize(
    ("flags", "wide", "expected"),
    [("avx2 avx512_bf16", 8, "bf16"), ("avx2 avx512_bf16", 256, "fp32"), ("avx512f", 8, "fp32")],
)
def test_a_cpu_trains_a_wide_model_in_bf16_if_it_has_that(
    tmp_path, used, monkeypatch, flags, wide, expected
):
    monkeypatch.setattr(processor, "described", lambda field: flags * (field == "flags"))
    monkeypatch.setattr(processor, "WIDE", wide)
    plan = study(tmp_path, "auto")
    assert used(plan, plan.study.runs()[0])[0] == expected


def test_a_gpu_without_bf16(monkeypatch):
    monkeypatch.setattr(devices, "has_bfloat16", lambda device: False)
    gpu = torch.device("cuda")
    with pytest.raises(TabencError, match="a mixture would confound"):
        devices.inherit_precision(gpu, "bf16")
    with pytest.raises(TabencError, match=r"execution\.precision"):
        devices.resolve_precision(gpu, "bf16")
