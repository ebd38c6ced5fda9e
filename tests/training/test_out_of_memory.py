"""Running out of a GPU's memory loses nothing. Here a CPU pretends to have little."""

import copy
import runpy
from dataclasses import replace
from unittest import mock

import pytest
import recorded_graphs
import tiny
import torch

from tabenc.attention import choose
from tabenc.attention.dense import DenseAttention
from tabenc.config.execution import Execution
from tabenc.config.run import Recipe
from tabenc.config.sources import Synthetic
from tabenc.core.errors import TabencError
from tabenc.core.files import read_json
from tabenc.data.synthetic import Generator
from tabenc.encoding.coordinates import Coordinates
from tabenc.models import generating
from tabenc.models.predict import predict_all
from tabenc.models.structure import Structure
from tabenc.training import loop
from tabenc.training.passes import Part
from tabenc.training.step import TrainingStep
from tabenc.training.watch import Stopped, Watch

EXAMPLES = list(Generator(Synthetic(synthetic="train", rows=[2, 5], columns=[2, 4], n=7)))
LONG = Generator(Synthetic(synthetic="train", rows=[20], columns=[3]))[0]


@pytest.fixture
def room_for(monkeypatch):
    """Makes a pass of more tokens fail, in training at its very end. Returns the failures."""
    forward, failures = Structure.forward, []

    def limit(tokens, error=torch.OutOfMemoryError, taken=lambda: 0):
        def run_out(*_):
            failures.append(1)
            raise error

        def limited(self, coordinates):
            vectors = forward(self, coordinates)
            if coordinates.role.numel() > tokens - taken():
                vectors.register_hook(run_out) if vectors.requires_grad else run_out()
            return vectors

        monkeypatch.setattr(Structure, "forward", limited)
        return failures

    return limit


def after_steps(model, step):
    part = Part(*tiny.batch(model, *EXAMPLES))
    for number in range(4):
        step([part], number)
    return model.state_dict(), step.loss_sum


@pytest.mark.parametrize("graphs", [False, True])
def test_a_step_is_split_and_repeated_and_the_size_is_remembered(room_for, graphs):
    whole = tiny.model("T2-M1-TPE-B1-E1").double().train()
    model, recipe = copy.deepcopy(whole), Recipe(learning_rate=0.01)
    expected, failures = after_steps(whole, TrainingStep(whole, recipe)), room_for(150)
    with recorded_graphs.on_a_cpu():
        step = recorded_graphs.step_for(model, recipe, Execution(cuda_graphs=graphs, compile=False))
        found = after_steps(model, step)
    assert len(failures) == 3  # with seven, four and three examples, in the first step alone
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("text", ["CUDA error: out of memory", "CUBLAS_STATUS_ALLOC_FAILED when"])
def test_the_driver_and_cublas_may_run_out_too_and_other_errors_are_raised(room_for, text):
    model = tiny.model("T2-M1-TPE-B1-E1")
    inputs, step = list(map(model.reader.input, EXAMPLES)), TrainingStep(model.train(), Recipe())
    room_for(150, RuntimeError("an illegal memory access"))
    for work in (lambda: after_steps(model, step), lambda: predict_all(model, inputs, 1)):
        with pytest.raises(RuntimeError, match="illegal"):
            work()
    room_for(150, RuntimeError(text))
    after_steps(model, step)
    assert step.most_tokens and len(predict_all(model, inputs, 1)) == len(inputs)


def test_graphs_give_way_before_an_example_is_blamed(room_for):
    model = tiny.model("T2-M1-TPE-B1-E1").train()
    short, long = (Part(*tiny.batch(model, one)) for one in (EXAMPLES[0], LONG))
    with recorded_graphs.on_a_cpu():
        step = recorded_graphs.step_for(model, Recipe(), Execution(cuda_graphs=True, compile=False))
        failures = room_for(long.size, taken=lambda: len(step.graphs))
        for number, part in enumerate([short] * 3 + [long] * 3 + [short] * 3 + [long]):
            step([part], number)
    assert len(failures) == 1 and step.most_tokens is None


def test_graphs_give_way_to_validation(tmp_path, monkeypatch):
    plan = tiny.plan(tmp_path, tiny.config() | {"execution": {"cuda_graphs": True}})
    (run,) = plan.study.runs()
    steps, refused, search = [], [], generating.beam_search

    def beside_graphs(*given, **named):
        if steps[-1].graphs:
            refused.append(1)
            raise torch.OutOfMemoryError
        return search(*given, **named)

    def step_for(*given):
        steps.append(recorded_graphs.step_for(*given))
        return steps[-1]

    monkeypatch.setattr(generating, "beam_search", beside_graphs)
    with recorded_graphs.on_a_cpu(), mock.patch.object(loop, "step_for", step_for):
        tiny.train(plan, run)
    assert refused and read_json(plan.folder.run(run) / "run.json")["status"] == "finished"


@pytest.mark.parametrize("beams", [1, 3])
def test_decoding_is_split_and_gives_the_same_answers(room_for, beams):
    model = tiny.model("T2-M1-TPE-B1-E1").double()
    inputs = [model.reader.input(example) for example in EXAMPLES]
    expected, failures = predict_all(model, inputs, beams), room_for(150)
    assert predict_all(model, inputs, beams) == expected
    assert (at_first := len(failures))
    assert predict_all(model, inputs, beams) == expected
    assert len(failures) == at_first


def test_a_run_remembers_the_sizes_when_it_resumes(tmp_path, room_for, monkeypatch):
    plan, failures = tiny.plan(tmp_path, tiny.config(recipe={"batch_size": 8})), room_for(130)
    (run,) = plan.study.runs()
    with monkeypatch.context() as patch, pytest.raises(Stopped):
        patch.setattr(Watch, "report", tiny.stop_at(11))
        tiny.train(plan, run)
    assert (before := len(failures))
    tiny.train(plan, run)
    assert len(failures) == before
    assert read_json(plan.folder.run(run) / "run.json")["most_tokens_a_pass"] < 200


def test_an_example_that_cannot_fit_is_named_and_the_run_is_saved(tmp_path, room_for):
    config = tiny.config(data={"train": {"rows": [2] * 15 + [40], "columns": [2]}})
    plan, _ = tiny.plan(tmp_path, config), room_for(150)
    (run,) = plan.study.runs()
    stream = Generator(plan.study.experiments["a"].data.train)
    index = next(index for index in range(48) if len(stream[index].table.rows) == 40)
    with pytest.raises(TabencError, match=f"example 'train-{index}' .* lower max_tokens"):
        tiny.train(plan, run)
    assert list(plan.folder.run(run).glob(f"work/*/step-{index // 4:09d}.pt"))

    model = tiny.model("T2-M1-TPE-B1-E1")
    examples = [*EXAMPLES, replace(stream[index], id="long")]
    with pytest.raises(TabencError, match="example 'long'"):
        predict_all(model, list(map(model.reader.input, examples)), 1)


def test_a_bias_that_is_not_kept_gives_the_same_gradients_and_dropout():
    tokens, _ = tiny.batch(tiny.model("T2-M1-TPE-B1-E1"), *EXAMPLES)
    _, batch, length = tokens.shape
    given = [*torch.randn(3, batch, 2, length, 4), torch.randn(2, 13)]
    found, largest = {}, {}
    for keep in (True, False):
        inputs, saved = [one.clone().requires_grad_() for one in given], []
        attention = DenseAttention(Coordinates(*tokens[2:]), "M1", True, keep_bias=keep)
        torch.manual_seed(0)
        note = lambda tensor, saved=saved: saved.append(tensor.numel()) or tensor  # noqa: E731
        with torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor):
            out = attention(*inputs, 0.3, 0.5)
        found[keep], largest[keep] = torch.autograd.grad(out.square().sum(), inputs), max(saved)
    torch.testing.assert_close(found[False], found[True])
    assert largest[False] < batch * length**2 < largest[True]


def test_a_bias_is_kept_only_where_there_is_room(monkeypatch):
    monkeypatch.setattr(choose, "_memory", lambda device: 16 * 10**9)
    assert choose.keeps_bias(True, 8, 256, 12, "cuda")
    assert not choose.keeps_bias(True, 16, 1024, 12, "cuda")


def test_the_papers_largest_batch_fits_a_16_gb_card():
    trace = runpy.run_path(tiny.ROOT / "tools/trace_memory.py")
    weights_and_optimiser = 4 * 4 * 139e6 / 2**30
    assert weights_and_optimiser + 2 < trace["training_gib"]("B1") < trace["USABLE_GIB"]
