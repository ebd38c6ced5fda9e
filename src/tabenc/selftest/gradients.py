"""The check of a pass's loss and gradients, against float64 with attention written out plainly."""

import copy
from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor

from tabenc.attention.choose import Attention, Kernel
from tabenc.config.execution import Precision
from tabenc.config.sources import Synthetic
from tabenc.data.synthetic import Generator
from tabenc.encoding.coordinates import Coordinates
from tabenc.encoding.grid import Encoding
from tabenc.encoding.masks import allowed
from tabenc.encoding.paper_relations import relation
from tabenc.models.backbones.bart import TableBart
from tabenc.models.device import arithmetic, resolve_precision
from tabenc.models.model import TableModel
from tabenc.selftest.subject import Facts, Subject, require
from tabenc.tokens.reader import IGNORED, pad_targets

TOLERANCE = {"fp32": 1e-3, "bf16": 0.05}  # a CPU's bf16 is off by up to 0.008
# Batches, as their tables' rows and columns and their padded length. On a GPU they span several of
# the kernels' tiles, and the second is as long as the paper's longest in training.
ON_A_GPU = [([(12, 9), (5, 7), (9, 4)], 320), ([(48, 9)], 1024)]
ON_A_CPU = [([(3, 3), (2, 2)], None)]
# Each group of parameters is judged separately, or the embeddings' large gradient would hide an
# error in the others.
GROUPS = {
    "the bias": ("structure.bias",),
    "the encoder's queries and keys": ("encoder.", "q_proj.weight", "k_proj.weight"),
    "the encoder's values": ("encoder.", "v_proj.weight"),
    "all weights": ("",),
}


class _Plain(TableBart):
    def _encoder_attention(self, positions: Tensor, coordinates: Coordinates) -> Attention:
        queries, keys = coordinates.pairs()
        hidden = ~allowed(self.reader.encoding.M, queries, keys) & queries.is_token

        def attend(
            query: Tensor,
            key: Tensor,
            value: Tensor,
            bias: Tensor | None,
            dropout: float,
            scale: float,
        ) -> Tensor:
            scores = query @ key.mT * scale
            if bias is not None:
                scores = scores + bias[:, relation(queries, keys)].transpose(0, 1)
            return scores.masked_fill(hidden[:, None], -torch.inf).softmax(-1) @ value

        return attend


def against_float64(mask: str, kernel: Kernel, asked: Precision, subject: Subject) -> Facts:
    precision, errors = resolve_precision(subject.device, asked), {}
    for bias in ("B0", "B1"):
        encoding = Encoding.parse(f"T2-{mask}-TPE-{bias}-E1")
        exact_loss, exact = _exact(subject, encoding)
        model = _model(TableBart, _models(subject)[0], encoding)
        model.kernel, model.precision = kernel, precision
        loss, found = _loss_and_gradients(model, subject)
        own = {"the loss": abs(loss / exact_loss - 1)}
        for group, (place, *endings) in GROUPS.items():
            if names := [n for n in exact if place in n and n.endswith(tuple(endings or [""]))]:
                gap = _norm(found[name] - exact[name] for name in names)
                own[f"the gradient of {group}"] = gap / _norm(exact[name] for name in names)
        for what, error in own.items():
            require(error < TOLERANCE[precision], f"with {bias}, {what} is off by {error:.2g}")
        errors[bias] = max(own.values())
    return {"precision": precision, "errors": errors}


def _norm(tensors: Iterable[Tensor]) -> float:
    return torch.stack([tensor.norm() for tensor in tensors]).norm().item()


@lru_cache(maxsize=1)
def _models(subject: Subject) -> tuple[TableModel, TableModel]:
    """The model in fp32 and in float64. Every encoding that is checked reuses their backbones."""
    model = subject.model("T2-M0-TPE-B0-E0", dropout=0)
    return model, copy.deepcopy(model).double()


@lru_cache(maxsize=2)
def _exact(subject: Subject, encoding: Encoding) -> tuple[float, dict[str, Tensor]]:
    model = _model(_Plain, _models(subject)[1], encoding).double()
    model.kernel, model.precision = "dense", "fp32"
    return _loss_and_gradients(model, subject)


def forget_models() -> None:
    _models.cache_clear()
    _exact.cache_clear()


def _model(kind: Any, like: TableModel, encoding: Encoding) -> TableModel:
    torch.manual_seed(0)
    model = kind(like.backbone, replace(like.reader, encoding=encoding))
    if encoding.biased:
        torch.nn.init.normal_(model.structure.bias)
    return model.to(like.device).train()


def _loss_and_gradients(model: TableModel, subject: Subject) -> tuple[float, dict[str, Tensor]]:
    losses = []
    for sizes, length in ON_A_GPU if subject.on_gpu else ON_A_CPU:
        sources = (Synthetic(synthetic="train", rows=(r,), columns=(c,)) for r, c in sizes)
        examples, reader = [Generator(source)[0] for source in sources], model.reader
        tokens = reader.pad(list(map(reader.input, examples)), length)
        labels = pad_targets(list(map(reader.target, examples)))
        tokens_there, labels_there = (
            torch.from_numpy(x).to(model.device) for x in (tokens, labels)
        )
        with arithmetic(model.device, model.precision):
            loss = model.loss(tokens_there, labels_there, 0.1) / (labels_there != IGNORED).sum()
        loss.backward()
        losses.append(loss.item())
    gradients = {
        name: one.grad.float() for name, one in model.named_parameters() if one.grad is not None
    }
    model.zero_grad()
    return sum(losses), gradients
