"""Checks of a decoder-only backbone with adapters: a small Llama, from random weights."""

from pathlib import Path
from typing import Any

import torch
from transformers import LlamaConfig, LlamaForCausalLM

from tabenc.attention.choose import Kernel
from tabenc.benchmark.language import as_texts
from tabenc.benchmark.learners import stock_model
from tabenc.config.execution import Execution
from tabenc.config.run import WORDS, Lora, Model, Recipe
from tabenc.config.sources import Synthetic
from tabenc.config.spec import RunSpec
from tabenc.core.files import atomic
from tabenc.encoding.grid import Encoding
from tabenc.models import model_io
from tabenc.models.device import arithmetic, resolve_precision
from tabenc.models.model import TableModel
from tabenc.selftest.gradients import TOLERANCE
from tabenc.selftest.subject import Facts, Subject, loss_of, require
from tabenc.tokens.reader import IGNORED
from tabenc.tokens.tokenizer import Tokenizer
from tabenc.training.batches import Batches
from tabenc.training.cuda_graphs import GraphedStep
from tabenc.training.examples import TrainingExamples
from tabenc.training.passes import Part
from tabenc.training.step import TrainingStep

LLAMA = {
    **{"hidden_size": 256, "intermediate_size": 512, "num_hidden_layers": 2},
    **{"num_attention_heads": 4, "num_key_value_heads": 2, "initializer_range": 0.06},
}
STEPS = 8


def against_stock(subject: Subject) -> Facts:
    """Check that a causal input gives the stock logits, both in one pass and from the cache."""
    spec = _spec(subject, "TMD-M0-TPE-B0-E0", prefix="causal")
    model = _model(subject, spec).eval()
    examples = TrainingExamples(spec).of_step(0)
    examples.sort(key=lambda example: -len(model.reader.input(example)))  # as its part has them
    (part,) = Batches(spec, model, subject.on_gpu)[0].parts
    tokens, labels = (tensor.to(subject.device) for tensor in part)
    texts = as_texts(model.reader, examples, subject.device)
    is_label = texts.pop("labels") != IGNORED
    with torch.no_grad():
        stock = stock_model(spec, subject.device).eval()
        expected = stock(**texts, logits_to_keep=is_label.shape[1]).logits[is_label]
        with arithmetic(model.device, model.precision):
            whole, state = model(tokens, labels), model.start_decoding(tokens)
            written = (labels[:, :length].clamp(min=0) for length in range(labels.shape[1]))
            cached = torch.stack(list(map(state.next_logits, written)), dim=1)
    errors = {}
    for name, logits in (("one pass", whole), ("the cache", cached)):
        errors[name] = ((logits[labels != IGNORED] - expected).norm() / expected.norm()).item()
        require(
            errors[name] < TOLERANCE[model.precision],
            f"from {name}, the logits are off by {errors[name]:.2g}",
        )
    return {"precision": model.precision, "errors": errors}


def steps(subject: Subject, kernel: Kernel = "dense", graphs: bool = False) -> Facts:
    """Check that adapters learn on this path as with dense attention in fp32, for either prefix."""
    gaps = {}
    for prefix in ("bidirectional", "causal"):
        spec, losses, gradients = _spec(subject, "TMD-M1-RPE-B1-E1", prefix=prefix), [], []
        for plain in (True, False):
            asked = Execution(attention="dense", precision="fp32") if plain else None
            model = _model(subject, spec, asked or Execution(attention=kernel))
            graphed = graphs and not plain
            step = (
                GraphedStep(model, spec.recipe, False)
                if graphed
                else TrainingStep(model, spec.recipe)
            )
            parts = Batches(spec, model, subject.on_gpu)[0].parts
            gradients.append(_gradient(model, parts[0]))
            losses.append(torch.tensor([loss_of(step, parts, 0) for _ in range(STEPS)]))
        error = ((gradients[1] - gradients[0]).norm() / gradients[0].norm()).item()
        require(
            error < TOLERANCE[model.precision],
            f"with a {prefix} input, the adapters' gradient is off by {error:.2g}",
        )
        fall = losses[0][0] - losses[0][-1]
        require(fall > 0, "the adapters did not lower the loss")
        gaps[prefix] = gap = ((losses[1] - losses[0]).abs().max() / fall).item()
        require(gap < 0.05, f"with a {prefix} input, the loss is off by {gap:.0%} of its fall")
    return {"gaps": gaps}


def _gradient(model: TableModel, part: Part) -> torch.Tensor:
    with arithmetic(model.device, model.precision):
        loss = model.loss(part.tokens.to(model.device), part.labels.to(model.device), 0)
    adapters = [one for one in model.backbone.parameters() if one.requires_grad]
    found = torch.autograd.grad(loss, adapters)
    return torch.cat([one.flatten() for one in found])


def _spec(subject: Subject, encoding: str, **settings: Any) -> RunSpec:
    if not (folder := subject.scratch / "llama").exists():
        torch.manual_seed(0)
        config = LlamaConfig.from_dict(LLAMA | {"vocab_size": len(Tokenizer.load(WORDS))})
        with atomic(folder) as scratch:
            stock: Any = LlamaForCausalLM(config)
            stock.save_pretrained(scratch)
    return RunSpec(
        encoding=encoding,
        seed=0,
        model=Model(backbone=str(folder), tokenizer=WORDS, lora=Lora(), **settings),
        recipe=Recipe(batch_size=4, learning_rate=1e-3),
        train=Synthetic(synthetic="train", rows=(3, 5), columns=(3,)),
        validation=Path(),
    )


def _model(subject: Subject, spec: RunSpec, execution: Execution | None = None) -> Any:
    torch.manual_seed(0)
    model, execution = (
        model_io.build(Encoding.parse(spec.encoding), spec.model),
        execution or Execution(),
    )
    precision = resolve_precision(subject.device, execution.precision)
    model.run_as(execution.model_copy(update={"precision": precision}))
    return model.to(subject.device).train()
