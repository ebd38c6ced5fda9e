"""The self-test as a whole, and what later jobs make of it."""

import os
import re
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pretend
import pytest
import tiny
import torch

from tabenc.attention import choose
from tabenc.cli import bench
from tabenc.config.execution import Execution
from tabenc.config.folder import Folder
from tabenc.config.run import Recipe
from tabenc.core import cards
from tabenc.core.errors import TabencError
from tabenc.core.files import read_json
from tabenc.pipeline.commands.estimate import describe
from tabenc.pipeline.estimates import costs
from tabenc.pipeline.plan import Plan
from tabenc.pipeline.state import State
from tabenc.selftest import job, runner
from tabenc.selftest.checks import CHECKS, Check
from tabenc.selftest.subject import Subject
from tabenc.training import cuda_graphs

CARD, FIRST = "Pretend 100", Check("driver", pretend.reports_a_card, short=True)
ABSENT = ["snakemake", "pytest", "seaborn", "pingouin", "pooch", "openpyxl"]


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs checks in this process, on a pretended card."""
    monkeypatch.setattr(runner.Worker, "run", lambda _, *given: runner.outcome(*given[:2]))
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda device: CARD)
    out = tmp_path / "out.json"
    return lambda *checks, short=False: runner.selftest("gpu", out, short, [FIRST, *checks])


@pytest.mark.workflow
def test_the_short_form_needs_only_the_library(tmp_path):
    for name in ABSENT:
        (tmp_path / f"{name}.py").write_text("raise ImportError")
    offline = {"PYTHONPATH": str(tmp_path), "HF_HOME": str(tmp_path), "HF_HUB_OFFLINE": "1"}
    command = [
        sys.executable,
        "-m",
        "tabenc",
        "selftest",
        "--device=cpu",
        "--short",
        "--out=a.json",
    ]
    printed = subprocess.check_output(command, cwd=tmp_path, env=os.environ | offline, text=True)
    assert printed == "5 passed, 0 failed, 8 skipped\n"
    assert read_json(tmp_path / "a.json")["finished"]
    assert not cards.last_tested()


@pytest.mark.workflow
@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine with no GPU")
def test_asking_for_a_gpu_fails_where_there_is_none(tabenc, tmp_path):
    result = tabenc("selftest", "--device", "gpu", "--out", tmp_path / "out.json", fails=True)
    assert "cannot use a GPU" in result.stderr
    first, *others = read_json(tmp_path / "out.json")["checks"]
    assert first["status"] == "failed" and {one["status"] for one in others} == {"skipped"}


@pytest.mark.workflow
def test_a_crash_or_a_hang_fails_one_check_and_the_file_is_written_meanwhile(tmp_path, monkeypatch):
    def run(worker, check, *given, run=runner.Worker.run):
        monkeypatch.setattr(runner, "CHECK_SECONDS", 1 if check.run is pretend.hangs else 300)
        return run(worker, check, *given)

    monkeypatch.setattr(runner.Worker, "run", run)
    functions = pretend.crashes, pretend.reads_the_file, pretend.hangs
    checks = [FIRST, *(Check(one.__name__, one) for one in functions)]
    _, crashed, read, hung = runner.selftest("gpu", tmp_path / "out.json", checks=checks)["checks"]
    assert (crashed["status"], read["status"], hung["status"]) == ("failed", "passed", "failed")
    assert read["so far"]["checks"][1:] == [crashed] and not read["so far"]["finished"]


def chosen(monkeypatch, **settings):
    """Whether a long run on that card replays graphs and compiles, and takes the Triton kernels."""
    monkeypatch.setattr(cuda_graphs, "TrainingStep", lambda *_: (False, False))
    monkeypatch.setattr(cuda_graphs, "GraphedStep", lambda _, __, compiled: (True, compiled))
    model = mock.Mock(device=torch.device("cuda"), parameters=lambda: [torch.empty(10**7, 0)])
    monkeypatch.setattr(cuda_graphs, "WORTH_COMPILING", 0)
    sparse = choose.triton_by_default.__wrapped__("cuda")
    return *cuda_graphs.step_for(model, Recipe(), Execution(**settings)), sparse


def test_a_fast_path_is_the_default_while_it_passes_and_is_faster(run, monkeypatch):
    def checks(graphs, compiler, *sparse):
        yield Check("graphs", graphs, short=True, fast_path="graphs")
        yield Check("compiler", compiler, fast_path="compiler")
        for number, one in enumerate(sparse):
            yield Check(f"sparse {number}", one, short=not number, fast_path="sparse")

    good, bad = pretend.passes, lambda subject: 1 / 0
    assert chosen(monkeypatch) == (False, False, False)
    run(*checks(good, good, good, good), short=True)
    assert chosen(monkeypatch) == (True, False, False)
    run(*checks(good, good, good, pretend.is_slower))
    assert chosen(monkeypatch) == (True, True, False)
    run(*checks(good, bad, good, good))
    assert chosen(monkeypatch) == (True, False, True)
    assert chosen(monkeypatch, cuda_graphs=False)[0] is False
    with monkeypatch.context() as patch:
        patch.setattr(cards, "version", lambda library: "another")
        assert chosen(monkeypatch) == (False, False, False)
    run(*checks(bad, good, bad, good), short=True)
    assert chosen(monkeypatch) == (False, False, False)


def test_asking_for_graphs_does_not_turn_on_a_compiler_that_has_not_passed(run, monkeypatch):
    assert chosen(monkeypatch, cuda_graphs=True)[:2] == (True, False)
    assert chosen(monkeypatch, cuda_graphs=True, compile=True)[:2] == (True, True)
    run(Check("compiler", pretend.passes, fast_path="compiler"))
    assert chosen(monkeypatch, cuda_graphs=True)[:2] == (True, True)


def test_a_node_without_a_c_compiler_skips_what_needs_one(run, monkeypatch, no_c_compiler):
    run(Check("compiler", pretend.passes, fast_path="compiler"))  # on another node
    assert chosen(monkeypatch, cuda_graphs=True)[:2] == (True, False)
    with pytest.raises(TabencError, match="C compiler"):
        chosen(monkeypatch, cuda_graphs=True, compile=True)

    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: (9, 0))
    monkeypatch.setattr(Subject, "device", torch.device("cuda"))
    names = "compiler", "sparse attention in graphs", "speed of long attention"
    _, *found = run(*(check for check in CHECKS if check.name in names))["checks"]
    assert [(one["status"], "C compiler" in one["reason"]) for one in found] == [
        ("skipped", True)
    ] * 3


def test_slow_kernels_cost_no_other_check_and_the_command_fails(tmp_path, monkeypatch):
    def slow_if_sparse(_, check, subject, seconds_left):
        spent.append(any(spent) or check.fast_path == "sparse")
        late = {"status": "skipped", "reason": runner.OUT_OF_TIME}
        return late if spent[-1] else {"status": "passed", **pretend.reports_a_card(subject)}

    spent = []
    monkeypatch.setattr(runner.Worker, "run", slow_if_sparse)
    with pytest.raises(TabencError, match="time ran out"):
        bench.selftest(tmp_path / "out.json", "gpu")
    record = read_json(tmp_path / "out.json")
    assert record["fast_paths"] == {"graphs": True, "compiler": True}
    assert not runner.obstacles(record, Execution())
    assert {one["name"]: one["status"] for one in record["checks"]}["pace"] == "passed"


def test_a_failed_fast_path_stops_only_a_study_that_asks_for_it():
    record = {"checks": [{"name": "graphs", "status": "failed"}]}
    assert not runner.obstacles(record, Execution())
    assert runner.obstacles(record, Execution(cuda_graphs=True))
    assert runner.obstacles({"checks": [{"name": "lock", "status": "failed"}]}, Execution())


def test_a_needed_check_that_never_ended_stops_a_study():
    unfinished = {"status": "skipped", "reason": runner.OUT_OF_TIME}
    assert runner.obstacles({"checks": [{"name": "disk", **unfinished}]}, Execution())
    assert not runner.obstacles({"checks": [{"name": "pace", **unfinished}]}, Execution())


def test_a_card_without_the_studys_precision_stops_it(tmp_path, monkeypatch):
    record = {
        "card": CARD,
        "checks": [{"name": "precision", "status": "passed", "precision": "fp32"}],
    }
    monkeypatch.setattr(job, "selftest", lambda *_, short: record)
    plan = tiny.plan(tmp_path, tiny.config() | {"execution": {"precision": "bf16"}})
    with pytest.raises(TabencError, match="bf16"):
        job.check_this_node(plan, tmp_path / "passed")
    assert not (tmp_path / "passed").exists()
    record["checks"][0]["precision"] = "bf16"
    job.check_this_node(plan, tmp_path / "passed")
    assert (tmp_path / "passed").exists()


def planned(tmp_path, *jobs, **execution):
    changes = {
        "model": {"scratch": {"width": 768}},
        "recipe": {"steps": 7200, "validate_every": 7200},
    }
    config = tiny.config(seeds=[0, 1, 2], **changes) | {"device": "gpu", "execution": execution}
    text = describe(Plan.make(config, Path("tiny.yaml"), Folder(tmp_path / "study")), *jobs)
    hours, disk = re.search(r"^total.* (\S+) +(\S+)$", text, re.MULTILINE).groups()
    return float(hours), float(disk), text


def test_the_plan_counts_padding_and_the_bias(tmp_path):
    def seconds(encoding, **pace):
        free = {
            "seconds_per_pass": 0,
            "seconds_per_token": 0,
            "seconds_per_biased_pair": 0,
            "precision": "bf16",
        }
        cards.remember(CARD, {}, free | pace, 0)
        config = tiny.config(encodings=[encoding], recipe={"steps": 10**6, "validate_every": 10**6})
        plan = Plan.make(config | {"device": "gpu"}, Path("tiny.yaml"), Folder(tmp_path / "study"))
        return costs.cost(State(plan), *plan.study.runs()).train_seconds

    assert seconds("T0-M1-TPE-B1-E1", seconds_per_biased_pair=1) > 1000 * seconds(
        "T0-M1-TPE-B0-E1", seconds_per_biased_pair=1
    )
    padded = seconds("TAPAS", seconds_per_token=1000)
    with mock.patch.object(costs, "PADDING", 1):
        assert padded > 1.1 * seconds("TAPAS", seconds_per_token=1000)


def test_the_plan_counts_the_memory_of_made_up_questions(tmp_path):
    def memory(**train):
        config = tiny.config()
        config["experiments"]["a"]["data"]["train"] = {
            "dataset": "wikisql",
            "split": "train",
        } | train
        plan = Plan.make(config, Path("tiny.yaml"), Folder(tmp_path / "study"))
        return costs.cost(State(plan), plan.study.runs()[0]).memory_mb

    assert memory(n=1000, comparisons=499_000) == memory(lookups=500_000) > memory(n=1000)


def test_the_plan_takes_the_cards_pace_and_counts_checkpoints(run, tmp_path):
    hours, disk, text = planned(tmp_path, 1)
    assert "assumed" in text and hours < planned(tmp_path, precision="fp32")[0]
    assert planned(tmp_path, 3)[1] > 2 * disk
    run(Check("pace", pretend.reports_a_pace))
    hours, _, text = planned(tmp_path)
    assert hours == pytest.approx(3 * 7200 * 0.5 / 3600, rel=0.01) and CARD in text
