"""A small model's step with joined weights, against the plain step."""

import copy

import pytest
import tiny
import torch

from tabenc.config.execution import Execution
from tabenc.config.run import Recipe
from tabenc.config.sources import Synthetic
from tabenc.data.synthetic import Generator
from tabenc.training.cuda_graphs import step_for
from tabenc.training.joined import JoinedStep
from tabenc.training.passes import Part
from tabenc.training.step import TrainingStep

EXAMPLES = Generator(Synthetic(synthetic="train", **tiny.TABLES))
RECIPE = Recipe(steps=9, learning_rate=0.01, warmup_steps=0, weight_decay=0.1, max_grad_norm=0.1)


def start(kind, encoding="T2-M3-TPE-B1-E1"):
    return kind(tiny.model(encoding).double().train(), RECIPE)


def weights_after(step, numbers):
    """Each step has two passes, whose gradients add up."""
    for n in numbers:
        step([Part(*tiny.batch(step.model, EXAMPLES[2 * n + i])) for i in range(2)], n)
    return step.model.state_dict()


def test_a_small_model_on_a_cpu_takes_it():
    assert isinstance(step_for(tiny.model("TAPAS"), RECIPE, Execution()), JoinedStep)


@pytest.mark.parametrize("encoding", ["T2-M3-TPE-B1-E1", "T0-M0-CPE-B0-E0"])
def test_it_gives_the_same_weights(encoding):
    found, expected = (
        weights_after(start(one, encoding), range(4)) for one in (JoinedStep, TrainingStep)
    )
    torch.testing.assert_close(found, expected)


@pytest.mark.parametrize("stop", [0, 2])
@pytest.mark.parametrize(
    ("first", "second"), [(TrainingStep, JoinedStep), (JoinedStep, TrainingStep)]
)
def test_each_goes_on_from_the_checkpoint_of_the_other(first, second, stop):
    stopped, resumed = start(first), start(second)
    resumed.model.load_state_dict(weights_after(stopped, range(stop)))
    resumed.load_state_dict(copy.deepcopy(stopped.state_dict()))
    expected = weights_after(start(TrainingStep), range(4))
    torch.testing.assert_close(weights_after(resumed, range(stop, 4)), expected)
