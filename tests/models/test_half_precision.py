"""What a GPU computes by default, against float64 on a CPU. A CPU's bfloat16 also stands in."""

import copy
from dataclasses import replace
from unittest import mock

import backbones
import pytest
import tiny
import torch
from torch.nn.functional import cross_entropy

from tabenc.attention import choose
from tabenc.config.run import Recipe
from tabenc.config.sources import Synthetic
from tabenc.core.errors import TabencError
from tabenc.data.synthetic import Generator
from tabenc.encoding.coordinates import Coordinates
from tabenc.models import device as devices
from tabenc.models.device import arithmetic, open_device
from tabenc.models.predict import predict_all
from tabenc.tokens.reader import pad_targets
from tabenc.training.passes import Part
from tabenc.training.step import TrainingStep

SIZE = {"width": 64, "heads": 2, "encoder_layers": 2, "decoder_layers": 2, "feed_forward": 64}
EXAMPLES = list(Generator(Synthetic(synthetic="train", rows=[4, 6], columns=[3, 6], n=4)))


@pytest.fixture(
    params=["cpu", "cpu, as a GPU computes", pytest.param("cuda", marks=pytest.mark.gpu)]
)
def device(request, monkeypatch):
    if request.param == "cuda":
        return torch.device("cuda")
    monkeypatch.setattr(devices, "has_bfloat16", lambda device: True)
    monkeypatch.setattr(torch.Tensor, "is_cpu", property(lambda _: request.param == "cpu"))
    return torch.device("cpu")


def padded(model):
    """To 192 and 16 tokens, as most batches of the paper's study are."""
    reader = model.reader
    tokens = reader.pad([reader.input(example) for example in EXAMPLES], 192)
    labels = pad_targets([reader.target(example) for example in EXAMPLES], 16)
    return Part(torch.from_numpy(tokens), torch.from_numpy(labels))


def assert_close_to_float64(model, device):
    exact, (tokens, labels) = copy.deepcopy(model).double(), padded(model)
    expected = cross_entropy(exact(tokens, labels).flatten(0, 1), labels.flatten())
    expected.backward()

    step = TrainingStep(model.to(device).train(), Recipe(label_smoothing=0, max_grad_norm=1e9))
    step.optimizer = mock.Mock()  # which leaves the gradients in place
    step([Part(tokens, labels)], 0)
    assert step.loss_sum.item() == pytest.approx(expected.item(), rel=5e-3)
    for (name, found), want in zip(model.named_parameters(), exact.parameters(), strict=True):
        if not name.endswith("k_proj.bias"):  # its gradient is zero but for rounding
            error = (found.grad.cpu() - want.grad).norm() / want.grad.norm()
            assert error < 0.05, f"the gradient of {name} is off by {error:.2g}"


@pytest.mark.parametrize("encoding", ["T0-M0-TPE-B0-E1", "T1-M1-CPE-B0-E0", "T2-M4-TPE-B1-E1"])
def test_a_steps_loss_and_gradients(device, encoding):
    assert_close_to_float64(tiny.model(encoding, scratch=SIZE, max_answer_tokens=16), device)


def test_the_same_where_dense_attention_would_not_fit(device, monkeypatch):
    monkeypatch.setattr(choose, "_memory", lambda device: 0)
    model = tiny.model("T2-M1-TPE-B1-E1", scratch=SIZE, max_answer_tokens=16)
    model.kernel = "auto" if device.type == "cuda" else "sparse"
    assert_close_to_float64(model, device)


def test_the_same_for_t5(device, tmp_path):
    backbones.saved("t5", tmp_path)
    settings = {"scratch": None, "backbone": str(tmp_path), "max_answer_tokens": 16, "dropout": 0}
    model = tiny.model("T2-M3-CPE-B1-E1", **settings)
    assert_close_to_float64(model, device)
    _, positions, *planes = padded(model).tokens.to(device)
    attention = model._encoder_attention(positions, Coordinates(*planes))
    assert attention.offset.stride(-1) == 1, "no fused kernel of a GPU takes this mask"


@pytest.mark.parametrize("beams", [1, 5])
def test_answers_that_were_learnt_by_heart_are_decoded(device, beams):
    """They differ in length, so examples leave the batch at different steps."""
    examples = [
        replace(tiny.EXAMPLE, question=f"select c{n}", answers=[str(10 * n)] * n)
        for n in range(1, 4)
    ]
    model = tiny.model("T2-M1-TPE-B1-E1", scratch=SIZE, max_answer_tokens=16).to(device)
    step = TrainingStep(model, Recipe(steps=60, learning_rate=5e-3, label_smoothing=0))
    for number in range(60):
        step([Part(*tiny.batch(model, *examples))], number)
    inputs = [model.reader.input(example) for example in examples]
    assert [one.values for one in predict_all(model, inputs, beams)] == [
        x.answers for x in examples
    ]


@pytest.mark.parametrize("kernel", ["dense", "sparse"])
@pytest.mark.parametrize("biased", [False, True])
def test_dropout_has_one_rate_whatever_the_bias(device, kernel, biased):
    """With equal scores and one-hot values, the output is the matrix of weights."""
    role = torch.ones(8, 64, dtype=torch.int64, device=device)
    zeros = torch.zeros(8, 4, 64, 64, dtype=torch.bfloat16, device=device, requires_grad=True)
    one_hot = torch.eye(64).to(zeros).repeat(8, 4, 1, 1)
    bias = torch.zeros(4, 13, device=device, requires_grad=True) if biased else None
    torch.manual_seed(0)
    with arithmetic(device):
        attention = choose.attention_for(Coordinates(role, role, role), "M3", biased, 4, kernel)
        weights = attention(zeros, zeros, one_hot, bias, 0.1, 1.0)
    assert (weights == 0).float().mean().item() == pytest.approx(0.1, abs=0.004)


def test_no_step_may_take_cudnns_attention(monkeypatch):
    monkeypatch.setattr(torch.Tensor, "is_cpu", property(lambda _: False))
    model, allowed = tiny.model("T0-M0-TPE-B0-E0", max_answer_tokens=16), []
    layer = model.encoder_layers()[0]
    layer.register_forward_hook(lambda *_: allowed.append(torch.backends.cuda.cudnn_sdp_enabled()))
    TrainingStep(model, Recipe())([padded(model)], 0)
    assert allowed == [False] and torch.backends.cuda.cudnn_sdp_enabled()


def test_a_gpu_that_this_build_has_no_code_for_is_refused(monkeypatch):
    error = RuntimeError("CUDA error: no kernel image is available\nFor debugging consider…")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", mock.Mock(side_effect=error))
    with pytest.raises(TabencError, match=r"no kernel image is available\); install a build"):
        open_device("auto")
