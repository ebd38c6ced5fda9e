"""Checks of memory: the paper's largest batch, and what happens when it runs out."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor

from tabenc.config.execution import BATCH_TOKENS, Execution
from tabenc.config.sources import Synthetic
from tabenc.data.synthetic import Generator
from tabenc.models.device import resolve_precision
from tabenc.models.model import TableModel
from tabenc.models.predict import predict_all
from tabenc.selftest.gradients import TOLERANCE
from tabenc.selftest.subject import Facts, Subject, full_part, loss_of, require
from tabenc.training.cuda_graphs import GraphedStep, step_for
from tabenc.training.passes import Part, least_padding
from tabenc.training.step import TrainingStep

ENCODING = "T2-M1-TPE-B1-E1"
# A batch of WikiSQL or WTQ: its examples, their input tokens and their answer tokens.
LARGEST = 24, 1024, 128


def largest_parts() -> list[Part]:
    """The passes of the paper's largest batch."""
    examples, tokens, answer_tokens = LARGEST
    cuts = least_padding([tokens] * examples, BATCH_TOKENS)
    return [full_part(cut.stop - cut.start, tokens, answer_tokens) for cut in cuts]


def largest_batch(subject: Subject) -> Facts:
    """Measure the memory of training on the largest batch, and then of validation.

    The fast paths that have passed the self-test are used.
    """
    model, recipe = subject.model(ENCODING), subject.spec(ENCODING).recipe
    step = step_for(model, recipe, Execution(compile=False))
    torch.cuda.reset_peak_memory_stats()
    for number in range(2):  # the optimiser's state and any graphs exist from the second step on
        step(largest_parts(), number)
    require(step.loss_sum.isfinite(), "the loss is not finite")
    training = torch.cuda.max_memory_reserved() / 2**30
    examples = Generator(Synthetic(synthetic="train", rows=(48,), columns=(9,), n=LARGEST[0]))
    predict_all(model, list(map(model.reader.input, examples)), recipe.validation_beams)
    peak = torch.cuda.max_memory_reserved() / 2**30
    return {"training_gib": training, "peak_gib": peak, "most_tokens_a_pass": step.most_tokens}


class _GradientOnly(TrainingStep):
    gradient: Tensor

    def _change_weights(self) -> None:
        gradients = (one.grad for one in self.parameters if one.grad is not None)
        self.gradient = torch.cat([one.flatten().cpu() for one in gradients])


def recovery(subject: Subject) -> Facts:
    """Check that a step which runs out of memory is split, and still gives the whole gradient."""
    model = subject.model(ENCODING, dropout=0)
    step = _GradientOnly(model, subject.spec(ENCODING).recipe)
    part = full_part(16, 512, 16) if subject.on_gpu else full_part(4, 64, 4)
    if subject.on_gpu:
        torch.cuda.reset_peak_memory_stats()
    step([part], 0)
    whole, step.most_tokens = step.gradient, None
    with _less_memory() if subject.on_gpu else _simulated_memory_limit(model, part.size // 2):
        step([part], 0)
    require(step.most_tokens, "memory did not run out, so nothing was shown")
    error = ((step.gradient - whole).norm() / whole.norm()).item()
    tolerance = TOLERANCE[resolve_precision(subject.device, "auto")]
    require(error < tolerance, f"the gradient of the split step is off by {error:.2g}")
    return {"error": error, "simulated": not subject.on_gpu}


def recovery_with_graphs(subject: Subject) -> Facts:
    """Check that graphed steps which run out of memory end with the losses of eager steps."""
    small = full_part(2, 64, 4)
    large = full_part(16, 512, 16) if subject.on_gpu else full_part(8, 64, 4)
    recipe = subject.spec(ENCODING).recipe

    def losses(step: TrainingStep) -> Tensor:
        parts = [small] * 3 + [large] * 3 + [small] * 2
        return torch.tensor([loss_of(step, [part], number) for number, part in enumerate(parts)])

    if subject.on_gpu:
        torch.cuda.reset_peak_memory_stats()
    expected = losses(TrainingStep(subject.model(ENCODING, dropout=0), recipe))
    step = GraphedStep(subject.model(ENCODING, dropout=0), recipe, compiled=False)
    with _less_memory() if subject.on_gpu else _simulated_memory_limit(step.model, large.size // 2):
        gap = ((losses(step) - expected).abs().max() / (expected[0] - expected[-1]).abs()).item()
    require(step.most_tokens, "memory did not run out, so nothing was shown")
    require(gap < 0.05, f"after running out of memory, the loss is off by {gap:.0%} of its fall")
    return {"gap": gap}


@contextmanager
def _less_memory() -> Iterator[None]:
    """Limit torch to three quarters of the memory that it has just needed."""
    share = 0.75 * torch.cuda.max_memory_allocated() / torch.cuda.mem_get_info()[1]
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(share)
    try:
        yield
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)


@contextmanager
def _simulated_memory_limit(model: TableModel, tokens: int) -> Iterator[None]:
    """Simulate running out of memory late in the backward pass of more than `tokens` tokens."""

    def run_out(gradient: Tensor) -> None:
        if gradient[..., 0].numel() > tokens:
            raise torch.OutOfMemoryError

    def watch(_: object, __: object, states: Tensor) -> None:
        states.register_hook(run_out)

    with model.backbone.model.encoder.layernorm_embedding.register_forward_hook(watch):
        yield
