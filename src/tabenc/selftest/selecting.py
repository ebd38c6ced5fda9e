"""The check of a model that selects cells under BMATCH, against float64 on the CPU."""

from pathlib import Path

import torch
from torch import Tensor

from tabenc.config.run import Model, Recipe, Size
from tabenc.config.sources import Synthetic
from tabenc.config.spec import RunSpec
from tabenc.encoding.grid import Encoding
from tabenc.models import model_io
from tabenc.models.device import arithmetic, resolve_precision
from tabenc.models.model import TableModel
from tabenc.models.predict import predict_all
from tabenc.selftest.gradients import TOLERANCE
from tabenc.selftest.subject import Facts, Subject, require
from tabenc.training.batches import Batches
from tabenc.training.examples import TrainingExamples
from tabenc.training.passes import Part

SPEC = RunSpec(
    encoding="T0-M1-CPE-BMATCH-E0",
    seed=0,
    model=Model(answer="select", scratch=Size(width=64, encoder_layers=2, init="normal")),
    recipe=Recipe(batch_size=8, supervision="cells"),
    train=Synthetic(synthetic="train", values=30),
    validation=Path(),
)


def against_float64(subject: Subject) -> Facts:
    """Check the gradients of dense and of sparse attention, and that the model can answer."""
    exact = _model().double()
    exact.kernel, exact.precision = "dense", "fp32"
    (part,) = Batches(SPEC, exact, subject.on_gpu)[0].parts
    expected, errors = _gradients(exact, part), {}
    model = _model().to(subject.device)
    model.precision = resolve_precision(subject.device, "auto")
    for kernel in ("dense", "sparse"):
        model.kernel = kernel
        found = _gradients(model, part)
        for what, want in expected.items():
            error = ((found[what] - want).norm() / want.norm()).item()
            errors[f"{what}, {kernel}"] = error
            require(
                error < TOLERANCE[model.precision],
                f"with {kernel} attention, the gradient of {what} is off by {error:.2g}",
            )
    predict_all(model, list(map(model.reader.input, TrainingExamples(SPEC).of_step(0))), beams=1)
    return {"precision": model.precision, "errors": errors}


def _model() -> TableModel:
    torch.manual_seed(0)
    model = model_io.build(Encoding.parse(SPEC.encoding), SPEC.model)
    assert model.structure.bias is not None
    torch.nn.init.normal_(model.structure.bias)
    return model.train()


def _gradients(model: TableModel, part: Part) -> dict[str, Tensor]:
    tokens, labels = (tensor.to(model.device) for tensor in part)
    with arithmetic(model.device, model.precision):
        loss = model.loss(tokens, labels, 0.1)
    names, parameters = zip(*model.named_parameters(), strict=True)
    found = (one.flatten().cpu().double() for one in torch.autograd.grad(loss, parameters))
    by_name = dict(zip(names, found, strict=True))
    return {"the bias": by_name["structure.bias"], "all weights": torch.cat([*by_name.values()])}
