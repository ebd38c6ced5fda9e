"""Checks of CUDA graphs and of the compiler against eager steps, in results and in time."""

import torch

from tabenc.attention.choose import Kernel
from tabenc.config.execution import BATCH_TOKENS
from tabenc.core.compiler import NO_COMPILER, has_c_compiler
from tabenc.models.device import has_passed
from tabenc.selftest.speed import require_kernels, seconds_each
from tabenc.selftest.subject import Facts, SkippedError, Subject, loss_of, require
from tabenc.training.batches import Batches
from tabenc.training.cuda_graphs import GraphedStep
from tabenc.training.step import TrainingStep

ENCODING, STEPS, REPEATS = "T2-M3-TPE-B1-E1", 24, 6


def graphs(subject: Subject) -> Facts:
    # With no dropout the two must agree closely, also where a batch takes several passes.
    exact = _compare(subject, "dense", dropout=0, batch_tokens=1000, tolerance=0.02)
    return _compare(subject, "dense") | {"gap": exact["gap"]}


def sparse_in_graphs(subject: Subject) -> Facts:
    """Check the sparse kernels in graphs, and in compiled layers if a long run would use them."""
    require_kernels(subject)
    ways = (False, True) if has_passed(subject.device, "compiler") else (False,)
    found = [_compare(subject, "sparse", compiled, dropout=0, tolerance=0.02) for compiled in ways]
    return {"gap": max(one["gap"] for one in found)}


def compiler(subject: Subject) -> Facts:
    if not has_c_compiler():
        raise SkippedError(NO_COMPILER)
    return _compare(subject, "dense", compiled=True)


def _compare(
    subject: Subject,
    kernel: Kernel,
    compiled: bool = False,
    dropout: float | None = None,
    batch_tokens: int = BATCH_TOKENS,
    tolerance: float = 0.15,
) -> Facts:
    """Compare graphed steps with eager ones, in their losses and in time.

    `tolerance` is the share of the loss's total fall by which any one step's loss may differ.
    """
    spec, losses, seconds = subject.spec(ENCODING, dropout), {}, {}
    for graphed in (False, True):
        model = subject.model(ENCODING, dropout)
        model.kernel = kernel if graphed else "dense"
        step = (
            GraphedStep(model, spec.recipe, compiled)
            if graphed
            else TrainingStep(model, spec.recipe)
        )
        source = Batches(spec, model, True, batch_tokens)
        batches = [source[number].parts for number in range(STEPS)]
        losses[graphed] = torch.tensor([loss_of(step, parts, 0) for parts in batches])
        # At the schedule's end the rate is zero, so only dropout can change the loss.
        again = {loss_of(step, batches[0], spec.recipe.steps) for _ in range(REPEATS)}
        if dropout == 0:
            require(max(again) / min(again) < 1.001, "a replay did not take the new learning rate")
        else:
            require(len(again) == REPEATS, "a replay repeated its dropout")
        seconds[graphed] = seconds_each(step, batches)
    fall = losses[False][0] - losses[False][-4:].mean()
    require(fall > 0, "the eager steps did not lower the loss")
    gap = ((losses[True] - losses[False]).abs().max() / fall).item()
    require(gap < tolerance, f"the loss differs from an eager step's by {gap:.0%} of its fall")
    return {
        "gap": gap,
        "eager_ms": seconds[False] * 1e3,
        "ms": seconds[True] * 1e3,
        "speedup": seconds[False] / seconds[True],
        "faster": seconds[True] < seconds[False],
    }
