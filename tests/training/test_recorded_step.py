"""What a CPU can show of the tuned step: it never waits, replays exactly, and compiles whole."""

from functools import partial
from pathlib import Path

import backbones
import decoders
import pytest
import recorded_graphs
import tiny
import torch
from torch._dynamo.testing import CompileCounterWithBackend

from tabenc.config.execution import Execution
from tabenc.config.run import Model, Recipe
from tabenc.config.sources import Synthetic
from tabenc.config.spec import RunSpec
from tabenc.training.cuda_graphs import GraphedStep
from tabenc.training.passes import Part
from tabenc.training.watch import Stopped, Watch

RECIPE = Recipe(steps=12, batch_size=2, learning_rate=0.01, warmup_steps=4)
PLAIN, GRAPHS = Execution(cuda_graphs=False), Execution(cuda_graphs=True, compile=False)


@pytest.fixture(autouse=True)
def graphs():
    with recorded_graphs.on_a_cpu():
        yield


@pytest.fixture(params=["bart", "t5", "gpt2", "llama"])
def settings(request, tmp_path):
    """Of a small model of each backbone."""
    if request.param == "bart":
        return {}
    (backbones if request.param == "t5" else decoders).saved(request.param, tmp_path)
    adapted = {"lora": {}, "prefix": "causal"} if request.param == "llama" else {}
    return {"scratch": None, "backbone": str(tmp_path), **adapted}


def prepared(encoding, execution, **settings):
    """A step, and batches of several shapes."""
    model = tiny.model(encoding, **{"dropout": 0.1, "max_answer_tokens": 32} | settings).train()
    model.run_as(execution)
    stream = Synthetic(synthetic="train", rows=[1, 5], columns=[2, 5])
    spec = RunSpec(
        encoding=encoding, seed=0, model=Model(), recipe=RECIPE, train=stream, validation=Path()
    )
    batches = recorded_graphs.Bucketed(spec, model, False, execution.batch_tokens)
    parts = [batches[number].parts for number in range(RECIPE.steps)]
    return recorded_graphs.step_for(model, RECIPE, execution), parts


def trained(*given, **settings):
    step, batches = prepared(*given, **settings)
    for number, parts in enumerate(batches):
        step(parts, number)
    return step


def outcome(step):
    return step.model.state_dict(), step.state_dict(), torch.get_rng_state()


@pytest.mark.parametrize("encoding", ["T0-M0-CPE-B0-E0", "T2-M4-TPE-B1-E1"])
def test_a_step_never_waits_for_the_device(encoding, settings):
    step, batches = prepared(encoding, Execution(batch_tokens=64), **settings)
    parts = max(batches, key=len)
    assert len(parts) > 1
    step(parts, 0)
    with recorded_graphs.NoWaiting():
        step(parts, 1)


def test_the_pytorch_sparse_path_does_wait_and_so_is_not_captured():
    sparse = {"attention": "sparse"}
    step, batches = prepared("T2-M3-TPE-B1-E1", PLAIN.model_copy(update=sparse))
    with pytest.raises(AssertionError, match="waits for the GPU"), recorded_graphs.NoWaiting():
        step(batches[0], 0)
    assert not trained("T2-M3-TPE-B1-E1", GRAPHS.model_copy(update=sparse)).graphs


@pytest.mark.parametrize("encoding", ["T1-M0-CPE-B0-E0", "T2-M4-TPE-B1-E1"])
def test_replays_give_the_plain_steps_result_bit_for_bit(encoding, settings):
    expected = outcome(trained(encoding, PLAIN, **settings))
    step = trained(encoding, GRAPHS, **settings)
    assert len(step.graphs) >= 2
    torch.testing.assert_close(outcome(step), expected, rtol=0, atol=0)


def test_a_batch_in_several_passes_is_replayed_too():
    short = {"batch_tokens": 100}
    expected = outcome(trained("T2-M3-TPE-B1-E1", PLAIN.model_copy(update=short)))
    step, batches = prepared("T2-M3-TPE-B1-E1", GRAPHS.model_copy(update=short))
    for number, parts in enumerate(batches):
        step(parts, number)
    assert {shape[0] for shape in step.graphs} == {1, 2}
    assert max(map(len, batches)) > 1
    torch.testing.assert_close(outcome(step), expected, rtol=0, atol=0)


def test_a_run_with_graphs_resumes_to_the_weights_of_a_plain_run(tmp_path, monkeypatch):
    config = tiny.config(recipe={"steps": 16})
    plain = tiny.plan(tmp_path / "plain", config)
    config["execution"]["cuda_graphs"] = True
    stopped = tiny.plan(tmp_path / "stopped", config)
    (run,) = plain.study.runs()
    tiny.train(plain, run)

    captures, capture = [], GraphedStep._capture
    monkeypatch.setattr(GraphedStep, "_capture", lambda *a: captures.append(1) or capture(*a))
    for last in (7, 12):
        with monkeypatch.context() as patch, pytest.raises(Stopped, match=f"step {last}"):
            patch.setattr(Watch, "report", tiny.stop_at(last))
            tiny.train(stopped, run)
    tiny.train(stopped, run)
    assert len(captures) >= 3

    def found(folder):
        lines = [line | {"seconds": 0} for line in tiny.lines(folder / "metrics.jsonl")]
        return lines, (folder / "model/model.safetensors").read_bytes()

    assert found(stopped.folder.run(run)) == found(plain.folder.run(run))


def test_layers_compile_whole_and_new_lengths_reuse_the_programs(monkeypatch):
    backend = CompileCounterWithBackend("eager")
    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend=backend, fullgraph=True))
    torch.compiler.reset()
    expected = trained("T2-M3-TPE-B1-E1", PLAIN).loss_sum
    step, batches = prepared("T2-M3-TPE-B1-E1", Execution(cuda_graphs=True, compile=True))
    for number, parts in enumerate(batches):
        step.seen.clear()  # so it never captures: a recorded graph cannot see into a program
        step(parts, number)
    torch.testing.assert_close(step.loss_sum, expected)

    programs = backend.frame_count
    assert programs >= 3
    tokens, labels = batches[0][0]
    longer = tokens.repeat(1, 1, 5)
    step._learn(Part(longer, labels))
    step._add_gradient(Part(longer[:, :1], labels[:1]))  # as a long input does
    assert backend.frame_count == programs
