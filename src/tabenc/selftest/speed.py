"""Checks that measure speed. Their targets are an H100's, so a miss is noted and is no failure."""

import time
from collections.abc import Callable
from functools import partial
from statistics import median
from typing import Any

from tabenc.attention.choose import LONG_ON_GPU, has_kernels
from tabenc.benchmark.attention import benchmark_attention
from tabenc.benchmark.learners import own, stock, take
from tabenc.config.execution import Execution
from tabenc.models.device import resolve_precision
from tabenc.selftest.subject import Facts, SkippedError, Subject, full_part
from tabenc.training.cuda_graphs import step_for
from tabenc.training.passes import Part
from tabenc.training.step import TrainingStep

STEP_TARGET = 8
ATTENTION_TARGETS = {"M3 forward": 25, "M3 backward": 16, "M1 forward": 5, "M1 backward": 5}
LONGEST, EXAMPLES, SHORT, LONG = 16384, 8, 192, 1024
WARM_UP, ROUNDS, STEPS = 40, 3, 40  # more steps than a GPU's loader makes ahead
SPARSE = "tabenc-sparse"


def _seconds(call: Callable[[], object]) -> float:
    began = time.perf_counter()
    call()
    return time.perf_counter() - began


def seconds_each(step: TrainingStep, batches: list[list[Part]]) -> float:
    """The time of a step on batches that are ready, once each shape has had its graph made."""

    def take_all() -> float:
        for parts in batches:
            step(parts, 0)
        return step.loss_sum.item()  # which waits for the GPU

    return median([_seconds(take_all) for _ in range(1 + ROUNDS)][1:]) / len(batches)


def pace(subject: Subject) -> Facts:
    """Measure the seconds per pass, token and biased pair, from which `tabenc plan` estimates."""

    def step_seconds(bias: str, tokens: int) -> float:
        encoding = f"T2-M1-TPE-{bias}-E1"
        recipe = subject.spec(encoding).recipe
        step = step_for(subject.model(encoding), recipe, Execution(compile=False))
        return seconds_each(step, [[full_part(EXAMPLES, tokens, 16)]] * 3)

    short, long, biased = (step_seconds(*x) for x in (("B0", SHORT), ("B0", LONG), ("B1", LONG)))
    seconds_per_token = max(long - short, 0) / (EXAMPLES * (LONG - SHORT))
    found = {
        "seconds_per_pass": max(short - seconds_per_token * EXAMPLES * SHORT, 0),
        "seconds_per_token": seconds_per_token,
        "seconds_per_biased_pair": max(biased - long, 0) / (EXAMPLES * LONG**2),
        "precision": resolve_precision(subject.device, "auto"),
    }
    return {"pace": found}


def training_step(subject: Subject) -> Facts:
    """Time tabenc's training step, with the fast paths that have passed, beside stock steps."""
    spec, device, seconds = subject.spec("T2-M3-TPE-B1-E1"), subject.device, {}
    for name, make in (
        ("stock", partial(stock, spec, device, tuned=False)),
        ("stock-tuned", partial(stock, spec, device, tuned=True)),
        ("tabenc", partial(own, spec, device, Execution())),
    ):
        learner, steps = make(), STEPS if name == "tabenc" else STEPS // 8
        take(learner, WARM_UP if name == "tabenc" else 3)
        timed = partial(take, learner, steps)
        seconds[name] = median(_seconds(timed) for _ in range(ROUNDS)) / steps
        del learner, timed  # so that the next one has its memory
    speedup = seconds["stock"] / seconds["tabenc"]
    return {
        "ms": {name: 1e3 * taken for name, taken in seconds.items()},
        "speedup": speedup,
        "speedup_over_tuned": seconds["stock-tuned"] / seconds["tabenc"],
        "targets_met": speedup >= STEP_TARGET,
    }


def long_attention(subject: Subject) -> Facts:
    """Time the sparse kernels against SDPA with a dense mask, on the paper's longest input.

    They must be faster from the length at which `auto` takes them.
    """
    rows = _attention(subject, masks=["M3", "M1"], tokens=[LONGEST])
    speedups = {f"{row['mask']} {row['pass']}": row["speedup"] for row in rows[SPARSE]}
    met = all(speedups[name] >= target for name, target in ATTENTION_TARGETS.items())
    least = _in_training(subject, tokens=[LONG_ON_GPU])
    return {"speedups": speedups, "targets_met": met, "at_the_shortest": least, "faster": least > 1}


def short_attention(subject: Subject) -> Facts:
    """Time the sparse kernels with a bias, at the length of the paper's synthetic tables."""
    speedup = _in_training(subject, tokens=[SHORT], batch_sizes=[EXAMPLES], bias=True)
    return {"speedup": speedup, "faster": speedup > 1}


def _in_training(subject: Subject, **work: Any) -> float:
    """The kernels' speed-up over both passes, with dropout, including the time to launch them."""
    rows = _attention(subject, masks=["M1"], dropout=0.1, **work)
    dense, sparse = (sum(row["wall_ms"] for row in rows[one]) for one in ("sdpa", SPARSE))
    return dense / sparse


def require_kernels(subject: Subject) -> None:
    if not has_kernels(subject.device):
        raise SkippedError(
            "the Triton kernels need Triton, a C compiler, Python's headers, and an NVIDIA GPU no "
            "older than Ampere"
        )


def _attention(subject: Subject, **work: Any) -> dict[str, list[Facts]]:
    """The benchmark's rows, by implementation. It checks each against float64 first."""
    require_kernels(subject)
    names = ["sdpa", SPARSE]
    rows = list(benchmark_attention(implementations=names, device_name=subject.device_name, **work))
    return {name: [row for row in rows if row["implementation"] == name] for name in names}
