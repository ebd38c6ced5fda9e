"""Measure the time and the peak memory of calls, on a CPU or a GPU."""

import os
import time
from collections.abc import Callable, Mapping
from itertools import accumulate
from typing import NamedTuple, TypeVar

import numpy as np
import torch
from torch.autograd.profiler import profile

Result = TypeVar("Result")
Call = Callable[[], object]

FEWEST, MOST = 5, 21  # the bounds on the number of samples of each call
SECONDS = 2.0  # past the fewest samples, a call is sampled until it has used this long
BURST = 5  # calls in one sample on a GPU
FILL_SECONDS = 8e-5  # a fast GPU takes this long to fill the ballast


class Timing(NamedTuple):
    """On a GPU, only `wall_ms` includes the time that Python takes to launch the work."""

    median_ms: float
    p25_ms: float
    p75_ms: float
    wall_ms: float
    samples: int


def side_by_side(calls: Mapping[str, Call], device: torch.device) -> dict[str, Timing]:
    """Time warmed-up calls in turns, so that a change in the machine's load falls on them all."""
    sample = _gpu_sampler(device) if device.type == "cuda" else _cpu_sample
    samples: dict[str, list[tuple[float, float]]] = {name: [] for name in calls}
    seconds = dict.fromkeys(calls, 0.0)
    budget = SECONDS / 20 if device.type == "cuda" else SECONDS
    for turn in range(MOST):
        for name, call in calls.items():
            if turn < FEWEST or seconds[name] < budget:
                start = time.perf_counter()
                samples[name].append(sample(call))
                seconds[name] += time.perf_counter() - start
    timings = {}
    for name, pairs in samples.items():
        (median, wall), (p25, _), (p75, _) = np.percentile(pairs, [50, 25, 75], axis=0).tolist()
        timings[name] = Timing(median, p25, p75, wall, len(pairs))
    return timings


def _cpu_sample(call: Call) -> tuple[float, float]:
    start = time.perf_counter()
    call()
    elapsed = (time.perf_counter() - start) * 1e3
    return elapsed, elapsed


def _gpu_sampler(device: torch.device) -> Callable[[Call], tuple[float, float]]:
    ballast = torch.empty(2**28, dtype=torch.int8, device=device)

    def sample(call: Call) -> tuple[float, float]:
        torch.cuda.synchronize(device)
        began = time.perf_counter()
        for _ in range(BURST):
            call()
        launch = (time.perf_counter() - began) / BURST
        torch.cuda.synchronize(device)
        wall = (time.perf_counter() - began) * 1e3 / BURST
        # This empties the GPU's cache, and keeps it busy while Python launches the call.
        for _ in range(min(2 + int(2 * launch / FILL_SECONDS), 100)):
            ballast.zero_()
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        call()
        end.record()
        end.synchronize()
        return start.elapsed_time(end), wall

    return sample


def with_peak_memory(call: Callable[[], Result], device: torch.device) -> tuple[Result, int]:
    """The call's result, and the most bytes of new tensors that it held at one time."""
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats(device)
        before = torch.cuda.memory_allocated(device)
        return call(), torch.cuda.max_memory_allocated(device) - before
    os.environ.setdefault("KINETO_LOG_LEVEL", "6")  # or the profiler logs each start and stop
    with profile(profile_memory=True) as profiler:
        result = call()
    assert profiler is not None and profiler.kineto_results is not None
    events = [event for event in profiler.kineto_results.events() if event.name() == "[memory]"]
    events.sort(key=lambda event: event.start_ns())
    return result, max(accumulate((event.nbytes() for event in events), initial=0))
