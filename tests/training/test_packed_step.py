"""A CPU's training pass, which packs the tokens, against the stock modules on padded batches."""

import backbones
import pytest
import tiny
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn.functional import cross_entropy

from tabenc.attention.cpu import packed, products
from tabenc.attention.cpu.dropping import drop
from tabenc.config.run import Recipe
from tabenc.config.sources import Synthetic
from tabenc.core import processor
from tabenc.data.synthetic import Generator
from tabenc.encoding.grid import grid
from tabenc.training.joined import JoinedStep
from tabenc.training.passes import Part

SIZE = {"width": 16, "heads": 2, "encoder_layers": 2, "decoder_layers": 2, "feed_forward": 8}
EXAMPLES = Generator(Synthetic(synthetic="train", rows=[1, 3, 6], columns=[2, 5], missing=0.2))


def outcome(model, logits, labels):
    loss = cross_entropy(logits.flatten(0, 1), labels.flatten(), label_smoothing=0.1)
    return loss, torch.autograd.grad(loss, list(model.parameters()))


def assert_same_as_stock(model, examples, **tolerance):
    tokens, labels = tiny.batch(model.train(), *examples)
    found = model.for_loss(tokens, labels)
    assert len(found[0]) == 1 and found[1].numel() % 16 == 0, "the pass was not packed"
    expected = outcome(model, model(tokens, labels), labels)
    torch.testing.assert_close(outcome(model, *found), expected, **tolerance)


@settings(max_examples=40)
@given(
    encoding=st.sampled_from([str(one) for one in grid()]),
    numbers=st.lists(st.integers(0, 999), min_size=1, max_size=6),
    per_head=st.booleans(),
    most_padding=st.sampled_from([0, 2000, 10**6]),
    longest_kept=st.sampled_from([0, 96]),
)
def test_the_loss_and_gradients(encoding, numbers, per_head, most_padding, longest_kept):
    model = tiny.model(encoding, scratch=SIZE, bias_per_head=per_head, max_answer_tokens=8)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(packed, "MOST_PADDING", most_padding)
        patch.setattr(packed, "LONGEST_KEPT", longest_kept)
        assert_same_as_stock(model.double(), [EXAMPLES[n] for n in numbers], rtol=1e-9, atol=1e-11)


def assert_by_hand_is_stock(model, examples, **tolerance):
    """Two passes, whose gradients must add up."""
    step = JoinedStep(model.train(), Recipe())
    batches = [tiny.batch(model, *examples), tiny.batch(model, EXAMPLES[1000])]
    stock = [outcome(model, model(*batch), batch[1]) for batch in batches]
    for batch, (expected, _) in zip(batches, stock, strict=True):
        logits, labels = step._for_loss(Part(*batch))
        loss = cross_entropy(logits[0], labels[0], label_smoothing=0.1)
        torch.testing.assert_close(loss, expected, **tolerance)
        loss.backward()
    assert step.by_hand, "autograd took the pass"
    expected = [first + second for first, second in zip(stock[0][1], stock[1][1], strict=True)]
    torch.testing.assert_close([one.grad for one in model.parameters()], expected, **tolerance)


@settings(max_examples=25)
@given(
    encoding=st.sampled_from([str(one) for one in grid()]),
    numbers=st.lists(st.integers(0, 999), min_size=1, max_size=6),
    per_head=st.booleans(),
    in_numpy=st.booleans(),
)
def test_the_gradients_that_are_written_out(encoding, numbers, per_head, in_numpy):
    model = tiny.model(encoding, scratch=SIZE, bias_per_head=per_head, max_answer_tokens=8).double()
    for one in model.parameters():  # or biases would be zero, and norms would do nothing
        one.data += 0.1 * torch.randn_like(one)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(products, "_suits_numpy", lambda states: in_numpy)
        patch.setattr(products, "SMALL_PRODUCT", 10**4)  # so that these are cut into pieces
        assert_by_hand_is_stock(model, [EXAMPLES[n] for n in numbers], rtol=1e-9, atol=1e-11)


@pytest.mark.parametrize("config", [{}, {"scale_embedding": True, "decoder_attention_heads": 4}])
def test_a_pretrained_backbone(tmp_path, monkeypatch, config):
    for key, value in config.items():
        monkeypatch.setattr(backbones.CONFIGS["bart"], key, value)
    backbones.saved("bart", tmp_path)
    model = tiny.model("T2-M3-TPE-B1-E1", scratch=None, backbone=str(tmp_path), dropout=0)
    assert_same_as_stock(model.double(), [EXAMPLES[n] for n in range(3)])


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="torch has no oneDNN")
def test_products_through_onednn(monkeypatch):
    monkeypatch.setattr(processor, "outruns_mkl", lambda: True)
    monkeypatch.setattr(processor, "WIDE", 8)
    model = tiny.model("T2-M1-TPE-B1-E1", scratch=SIZE)
    with torch.profiler.profile() as profile:
        assert_same_as_stock(model, [EXAMPLES[n] for n in range(3)], rtol=1e-3, atol=1e-5)
    assert "aten::mkldnn_linear_backward" in {event.name for event in profile.events()}


def test_products_through_numpy(monkeypatch):
    monkeypatch.setattr(processor, "outruns_mkl", lambda: True)
    monkeypatch.setattr(products, "_suits_numpy", lambda states: True)
    model, examples = tiny.model("T2-M1-TPE-B1-E1", scratch=SIZE), [EXAMPLES[n] for n in range(3)]
    assert_same_as_stock(model, examples, rtol=1e-3, atol=1e-5)
    with torch.profiler.profile() as profile:
        outcome(model, *model.for_loss(*tiny.batch(model, *examples)))
    assert {"aten::mm", "aten::addmm", "aten::bmm"}.isdisjoint(x.name for x in profile.events())


@pytest.mark.parametrize("longest_kept", [0, 96])
def test_the_gradient_under_dropout_is_the_slope_of_the_loss(monkeypatch, longest_kept):
    monkeypatch.setattr(packed, "LONGEST_KEPT", longest_kept)
    model = tiny.model("T2-M1-TPE-B1-E1", scratch=SIZE, dropout=0.3).double().train()
    batch = tiny.batch(model, *(EXAMPLES[n] for n in range(3)))
    directions = [torch.randn_like(one) for one in model.parameters()]

    def moved(distance, seed=0):
        for one, direction in zip(model.parameters(), directions, strict=True):
            one.data += distance * direction
        torch.manual_seed(seed)
        return outcome(model, *model.for_loss(*batch))

    loss, gradients = moved(0)
    assert moved(0, seed=1)[0] != loss
    slope = (moved(1e-7)[0] - moved(-2e-7)[0]) / 2e-7
    expected = sum((g * d).sum() for g, d in zip(gradients, directions, strict=True))
    torch.testing.assert_close(slope, expected, rtol=1e-5, atol=0)


def test_dropout_keeps_the_mean_and_drops_at_its_rate():
    torch.manual_seed(0)
    found = drop(torch.ones(401, 499), 0.1)
    assert (found == 0).float().mean().item() == pytest.approx(0.1, abs=0.003)
    assert found.max().item() == pytest.approx(1 / 0.9, rel=1e-4)


def test_attention_weights_are_dropped_at_that_rate():
    """With equal scores and one-hot values, the output is the matrix of weights."""
    lengths = torch.full((32,), 64).numpy()
    attention = packed.PackedAttention(lengths, None, 1, lambda _: torch.ones(64).bool().numpy())
    values = torch.eye(64).repeat(32, 1)
    torch.manual_seed(0)
    weights = attention([torch.cat([0 * values, values, 0 * values], dim=1)], None, 0.1)
    assert (weights == 0).float().mean().item() == pytest.approx(0.1, abs=0.004)
    assert weights.sum(dim=1).mean().item() == pytest.approx(1, abs=0.005)


def test_a_small_bias_beside_large_scores_counts_in_bf16():
    """Each of two tokens scores 16 for both, and the bias favours the first by 0.03."""
    lengths, relations = torch.tensor([2]).numpy(), torch.tensor([[[0, 1], [0, 1]]]).numpy()
    attention = packed.PackedAttention(lengths, None, 1, lambda _: relations)
    projected = torch.tensor([[4, 1, 4], [4, -1, 4]], dtype=torch.bfloat16)
    output = attention([projected], torch.tensor([[0.03, 0]]), 0)
    assert output.flatten().tolist() == pytest.approx([0.015, 0.015], abs=0.002)
