"""A CPU's dropout, and the dense attention that applies it."""

import pytest
import tiny
import torch

from tabenc.attention.cpu.dropout import dropout
from tabenc.attention.dense import DenseAttention
from tabenc.config.execution import Execution
from tabenc.config.run import Recipe
from tabenc.encoding.coordinates import Coordinates, Role
from tabenc.encoding.paper_relations import RELATIONS, relation
from tabenc.training.passes import Part
from tabenc.training.step import TrainingStep


def question(batch, tokens):
    zeros = torch.zeros(batch, tokens, dtype=torch.long)
    return Coordinates(zeros + Role.GLOBAL.value, zeros, zeros)


def test_it_drops_at_its_rate_and_keeps_the_mean_and_so_does_its_gradient():
    torch.manual_seed(0)
    ones = torch.ones(401, 499, requires_grad=True)
    found = dropout(ones, 0.1)
    assert (found == 0).float().mean().item() == pytest.approx(0.1, abs=0.003)
    assert found.max().item() == pytest.approx(1 / 0.9, rel=1e-4)
    assert torch.equal(torch.autograd.grad(found.sum(), ones)[0], found)
    assert not torch.equal(dropout(ones, 0.1), found)
    assert dropout(ones, 0.1, training=False) is ones


def test_attention_weights_are_dropped_at_that_rate():
    """With equal scores and one-hot values, the output is the matrix of weights."""
    values = torch.eye(64).expand(32, 1, -1, -1)
    torch.manual_seed(0)
    weights = DenseAttention(question(32, 64), "M0", False)(
        0 * values, values, values, None, 0.1, 1
    )
    assert (weights == 0).float().mean().item() == pytest.approx(0.1, abs=0.004)
    assert weights.sum(dim=-1).mean().item() == pytest.approx(1, abs=0.005)


def test_a_small_bias_beside_large_scores_counts_in_bf16():
    """A token scores 16 for both keys, and the bias favours the first by 0.03."""
    coordinates = Coordinates(*torch.tensor([[[Role.GLOBAL, Role.TEXT]], [[0, 1]], [[0, 1]]]))
    bias = torch.zeros(1, RELATIONS)
    bias[0, relation(*coordinates.pairs())[0, 0, 0].long()] = 0.03
    query, value = torch.tensor([[4, 4], [1, -1]], dtype=torch.bfloat16).view(2, 1, 1, 2, 1)
    with torch.autocast("cpu", torch.bfloat16):
        attend = DenseAttention(coordinates, "M0", True)
        output = attend(query, query, value, bias.requires_grad_(), 0, 1)
    assert output[0, 0, 0].item() == pytest.approx(0.015, abs=0.002)


@pytest.mark.parametrize("recomputes", [False, True])
def test_a_steps_gradient_under_dropout_is_the_slope_of_its_loss(recomputes):
    model = tiny.model("T2-M1-TPE-B1-E1", dropout=0.3).double().train()
    model.run_as(Execution(gradient_checkpointing=recomputes))
    step, part = TrainingStep(model, Recipe()), Part(*tiny.batch(model, tiny.EXAMPLE))
    directions = [torch.randn_like(one) for one in model.parameters()]

    def loss_after_moving(distance, seed=0):
        for one, direction in zip(model.parameters(), directions, strict=True):
            one.data += distance * direction
        torch.manual_seed(seed)
        step.make_room()
        step.labelled.fill_(1)
        step._learn(part)
        return step.step_loss.item()

    assert loss_after_moving(0, seed=1) != loss_after_moving(0)
    pairs = zip(model.parameters(), directions, strict=True)
    expected = sum((one.grad * direction).sum().item() for one, direction in pairs)
    slope = (loss_after_moving(1e-4) - loss_after_moving(-2e-4)) / 2e-4
    assert slope == pytest.approx(expected, rel=2e-3)
