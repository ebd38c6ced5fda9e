"""The step that is replayed from CUDA graphs, against the plain one."""

from pathlib import Path

import pytest
import tiny
import torch

from tabenc.config.execution import Execution
from tabenc.config.run import Model, Recipe
from tabenc.config.sources import Synthetic
from tabenc.config.spec import RunSpec
from tabenc.pipeline.commands.single import PAPER
from tabenc.training.batches import Batches
from tabenc.training.cuda_graphs import GraphedStep, step_for
from tabenc.training.watch import Stopped, Watch

pytestmark = pytest.mark.gpu
SIZE = {"width": 64, "heads": 2, "encoder_layers": 2, "decoder_layers": 2, "feed_forward": 128}


def losses(encoding, execution, dropout=0.0, rate=1e-3, repeat=False):
    model = tiny.model(encoding, scratch=SIZE, dropout=dropout, max_answer_tokens=32)
    model.cuda().train().run_as(execution)
    recipe = Recipe(steps=60, batch_size=4, learning_rate=rate, warmup_steps=10)
    stream = Synthetic(synthetic="train")
    spec = RunSpec(
        encoding=encoding, seed=0, model=Model(), recipe=recipe, train=stream, validation=Path()
    )
    step, batches = step_for(model, recipe, execution), Batches(spec, model, on_gpu=True)
    found = []
    for number in range(recipe.steps):
        step(batches[0 if repeat else number].parts, number)
        found.append(step.loss_sum.item())
        step.loss_sum.zero_()
    if execution.cuda_graphs is True:
        assert isinstance(step, GraphedStep)
        assert len(step.graphs) >= (1 if repeat else 2)
    return torch.tensor(found)


@pytest.mark.parametrize(
    ("encoding", "settings"),
    [
        ("T0-M0-CPE-B0-E0", {}),
        ("T2-M4-TPE-B1-E1", {"attention": "dense"}),
        ("T2-M1-TPE-B1-E1", {"attention": "sparse"}),
        ("T2-M3-TPE-B1-E1", {"compile": True}),
    ],
)
def test_graphs_learn_as_the_plain_step_does(encoding, settings):
    plain = losses(encoding, Execution(cuda_graphs=False, attention="dense"))
    assert plain[-10:].mean() < plain[:10].mean() - 1
    torch.testing.assert_close(
        losses(encoding, Execution(cuda_graphs=True, **settings)), plain, rtol=0.02, atol=0
    )


@pytest.mark.parametrize("attention", ["dense", "sparse"])
def test_each_replay_draws_new_dropout(attention):
    execution = Execution(cuda_graphs=True, attention=attention)
    found = losses("T2-M3-TPE-B1-E1", execution, dropout=0.1, rate=1e-30, repeat=True)
    assert len(set(found.tolist())) > 55


def test_an_interrupted_run_resumes(tmp_path, monkeypatch):
    recipe = {"steps": 60, "validate_every": 20, "log_every": 5, "learning_rate": 1e-3}
    config = tiny.config(recipe=recipe, model={"scratch": SIZE}) | {"device": "gpu"}
    config["execution"]["cuda_graphs"] = True
    alone, stopped = (tiny.plan(tmp_path / name, config) for name in ("alone", "stopped"))
    (run,) = alone.study.runs()
    tiny.train(alone, run)

    with monkeypatch.context() as patch, pytest.raises(Stopped, match="step 33"):
        patch.setattr(Watch, "report", tiny.stop_at(33))
        tiny.train(stopped, run)
    tiny.train(stopped, run)
    expected, found = (
        [line["loss"] for line in tiny.lines(p.folder.run(run) / "metrics.jsonl") if "loss" in line]
        for p in (alone, stopped)
    )
    assert len(found) == 12
    assert found == pytest.approx(expected, rel=2e-3)


@pytest.mark.parametrize("cuda_graphs", [False, True])
def test_bart_base_passes_90_percent_within_8000_steps(tmp_path, monkeypatch, cuda_graphs):
    """By the paper's recipe, whose schedule runs to step 200,000."""
    data = PAPER["data"] | {"validation": {"synthetic": "validation", "n": 500}}
    run = {"encodings": "T2-M1-TPE-B0-E1", "data": data, "recipe": {"validate_every": 2000}}
    execution = {"cuda_graphs": cuda_graphs}
    plan = tiny.plan(tmp_path, {"experiments": {"a": run}, "execution": execution})
    monkeypatch.setattr(Watch, "report", tiny.stop_at(8001))
    with pytest.raises(Stopped):
        tiny.train(plan, *plan.study.runs())
    lines = tiny.lines(plan.folder.run(*plan.study.runs()) / "metrics.jsonl")
    assert max(line.get("validation_accuracy", 0) for line in lines) > 90
