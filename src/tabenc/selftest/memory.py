"""Checks of memory: the paper's largest batch, and what happens when it runs out."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor

from tabenc.config.execution import BATCH_TOKENS
from tabenc.models.device import resolve_precision
from tabenc.models.model import TableModel
from tabenc.selftest.gradients import TOLERANCE
from tabenc.selftest.subject import Facts, Subject, full_part, require
from tabenc.training.passes import Part, least_padding
from tabenc.training.step import Step

ENCODING = "T2-M1-TPE-B1-E1"
LARGEST = 24, 1024, 128  # examples, their tokens and their answers' in a batch of WikiSQL or WTQ


def largest_parts() -> list[Part]:
    """The passes of the paper's largest batch."""
    examples, tokens, answer_tokens = LARGEST
    cuts = least_padding([tokens] * examples, BATCH_TOKENS)
    return [full_part(cut.stop - cut.start, tokens, answer_tokens) for cut in cuts]


def largest_batch(subject: Subject) -> Facts:
    step = Step(subject.model(ENCODING), subject.spec(ENCODING).recipe)
    torch.cuda.reset_peak_memory_stats()
    for number in range(2):  # the optimiser's state is there from the second
        step(largest_parts(), number)
    require(step.loss_sum.isfinite(), "the loss is not finite")
    peak = torch.cuda.max_memory_allocated() / 2**30
    return {"peak_gib": peak, "most_tokens_a_pass": step.most_tokens}


class _GradientOnly(Step):
    gradient: Tensor

    def _change_weights(self) -> None:
        gradients = (one.grad for one in self.parameters if one.grad is not None)
        self.gradient = torch.cat([one.flatten().cpu() for one in gradients])


def recovery(subject: Subject) -> Facts:
    """That a step which runs out of memory is split, and has the gradient of the whole."""
    model = subject.model(ENCODING, dropout=0)
    step = _GradientOnly(model, subject.spec(ENCODING).recipe)
    part = full_part(16, 512, 16) if subject.on_gpu else full_part(4, 64, 4)
    if subject.on_gpu:
        torch.cuda.reset_peak_memory_stats()
    step([part], 0)
    whole, step.most_tokens = step.gradient, None
    with _less_memory() if subject.on_gpu else _pretended_limit(model, part.size // 2):
        step([part], 0)
    require(step.most_tokens, "memory did not run out, so nothing was shown")
    error = ((step.gradient - whole).norm() / whole.norm()).item()
    tolerance = TOLERANCE[resolve_precision(subject.device, "auto")]
    require(error < tolerance, f"the gradient of the split step is off by {error:.2g}")
    return {"error": error, "simulated": not subject.on_gpu}


@contextmanager
def _less_memory() -> Iterator[None]:
    """Allow torch three quarters of what it has just needed."""
    share = 0.75 * torch.cuda.max_memory_allocated() / torch.cuda.mem_get_info()[1]
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(share)
    try:
        yield
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)


@contextmanager
def _pretended_limit(model: TableModel, tokens: int) -> Iterator[None]:
    """Run out of memory late in the backward pass of more tokens, as a CPU never does."""

    def run_out(gradient: Tensor) -> None:
        if gradient[..., 0].numel() > tokens:
            raise torch.OutOfMemoryError

    def watch(_: object, __: object, states: Tensor) -> None:
        states.register_hook(run_out)

    with model.backbone.model.encoder.layernorm_embedding.register_forward_hook(watch):
        yield
