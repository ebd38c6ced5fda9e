"""A batch with its padding left out, against a plain loop over its examples."""

import backbones
import decoders
import pytest
import tiny
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn.functional import cross_entropy

from tabenc.config.run import Recipe
from tabenc.config.sources import Synthetic
from tabenc.data.synthetic import Generator
from tabenc.encoding.grid import grid
from tabenc.training.step import TrainingStep

EXAMPLES = Generator(Synthetic(synthetic="train", rows=[1, 3, 6], columns=[2, 5], missing=0.2))


@pytest.fixture(scope="module", params=["bart", "t5", "llama"])
def backbone(request, tmp_path_factory):
    """The stock model, and the settings of a run that starts from it."""
    folder = tmp_path_factory.mktemp(request.param)
    stock = (decoders if request.param == "llama" else backbones).saved(request.param, folder)
    return stock, {"scratch": None, "backbone": str(folder), "dropout": 0, "max_answer_tokens": 8}


def with_gradients(loss, model):
    return loss, torch.autograd.grad(loss, list(model.parameters()))


def test_the_loss_and_gradients_are_the_sums_of_each_examples(backbone):
    @settings(max_examples=12)
    @given(
        encoding=st.sampled_from([str(one) for one in grid()]),
        numbers=st.lists(st.integers(0, 999), min_size=2, max_size=5),
        per_head=st.booleans(),
    )
    def check(encoding, numbers, per_head):
        model = tiny.model(encoding, bias_per_head=per_head, **backbone[1]).double().train()
        model.prepare_for_training()
        examples, total = [EXAMPLES[number] for number in numbers], 0
        for tokens, labels in (tiny.batch(model, example) for example in examples):
            logits = model(tokens, labels)[0]
            total += cross_entropy(logits, labels[0], reduction="sum", label_smoothing=0.1)
        found = with_gradients(model.loss(*tiny.batch(model, *examples), 0.1).double(), model)
        torch.testing.assert_close(found, with_gradients(total, model), rtol=1e-4, atol=1e-4)

    check()


def test_no_layer_that_reads_the_input_is_given_its_padding(backbone):
    model, seen = tiny.model("T2-M1-TPE-B1-E1", **backbone[1]).train(), []
    tokens, labels = tiny.batch(model, *(EXAMPLES[number] for number in range(8)))
    for layer in model.backbone.modules():
        if isinstance(layer, torch.nn.Linear):
            layer.register_forward_pre_hook(lambda _, given: seen.append(given[0][..., 0].numel()))
    model.loss(tokens, labels, 0)
    real = (tokens[2] > 0).sum() + (labels >= 0).sum()
    assert max(seen) < real + 16 < tokens[0].numel()


@pytest.mark.parametrize("kind", backbones.CONFIGS)
def test_with_the_additions_at_zero_the_gradients_are_the_stock_models(kind, tmp_path):
    stock = backbones.saved(kind, tmp_path)
    model = tiny.model("T2-M0-TPE-B1-E1", scratch=None, backbone=str(tmp_path), dropout=0).train()
    model.prepare_for_training()
    for parameter in model.structure.parameters():
        parameter.data.zero_()
    tokens, labels = tiny.batch(model, *(EXAMPLES[number] for number in range(4)))
    expected = stock(tokens[0], attention_mask=tokens[2] > 0, labels=labels).loss
    found = model.loss(tokens, labels, 0) / (labels >= 0).sum()
    torch.testing.assert_close(
        with_gradients(found, model.backbone), with_gradients(expected, stock), rtol=1e-3, atol=1e-4
    )


@pytest.mark.parametrize("on_cpu", [True, False])
def test_a_training_step_makes_tied_embeddings_sparse_only_on_a_cpu(monkeypatch, on_cpu):
    model = tiny.model("TAPAS")
    monkeypatch.setattr(torch.Tensor, "is_cpu", property(lambda _: on_cpu))
    TrainingStep(model, Recipe())
    for stack in (model.backbone.get_encoder(), model.backbone.get_decoder()):
        stack.embed_tokens(torch.tensor([3])).sum().backward()
        assert stack.embed_tokens.weight.grad.is_sparse == on_cpu
