"""The checks, in the order in which they run."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from tabenc.attention.choose import Kernel
from tabenc.config.execution import Precision
from tabenc.core.cards import FastPath
from tabenc.selftest import fast_paths, gradients, language, machine, memory, runs, selecting, speed
from tabenc.selftest.subject import Facts, SkippedError, Subject


class Check(NamedTuple):
    name: str
    run: Callable[[Subject], Facts]  # it raises if the check fails
    gpu_only: bool = False
    short: bool = False  # it is part of the short form
    fast_path: FastPath | None = None  # which is used by default once all its checks have passed
    optional: bool = False  # a study may still train if this check fails


def _of_fast_path(path: FastPath, name: str, run: Callable[[Subject], Facts]) -> Check:
    return Check(name, run, gpu_only=True, short=path == "graphs", fast_path=path)


def _gradients(mask: str, kernel: Kernel, subject: Subject, precision: Precision = "auto") -> Facts:
    if subject.short and not subject.on_gpu:
        raise SkippedError("the short form leaves this out on a CPU")
    return gradients.against_float64(mask, kernel, precision, subject)


def _of_masks(kernel: Kernel) -> list[Check]:
    return [
        Check(
            f"gradients, {mask}, {kernel}",
            partial(_gradients, mask, kernel),
            short=mask == "M1",
            fast_path="sparse" if kernel == "sparse" else None,
        )
        for mask in (f"M{number}" for number in range(7))
    ]


CHECKS = [
    # What every study needs.
    Check("driver", machine.driver, short=True),
    Check("card", machine.card, gpu_only=True, short=True),
    Check("precision", machine.precision, short=True),
    Check("disk", machine.disk, short=True),
    Check("lock", machine.lock, short=True),
    Check("stopping and resuming", runs.resuming, short=True),
    Check("deterministic kernels", runs.deterministic, gpu_only=True, optional=True),
    Check("learning", runs.learning),
    Check("running out of memory", memory.recovery),
    Check("language model", language.against_stock),
    Check("selecting cells", selecting.against_float64),
    *_of_masks("dense"),
    # CUDA graphs gain the most time. The pace is measured after them, since a study would use them.
    _of_fast_path("graphs", "graphs", fast_paths.graphs),
    _of_fast_path("graphs", "graphs, resuming", partial(runs.resuming, graphs=True)),
    _of_fast_path("graphs", "graphs, running out of memory", memory.recovery_with_graphs),
    _of_fast_path("graphs", "language model, graphs", partial(language.steps, graphs=True)),
    Check("largest batch", memory.largest_batch, gpu_only=True),
    Check("pace", speed.pace, gpu_only=True, short=True, optional=True),
    # The remaining checks compile code, which is slow. They come last, so that running out of time
    # loses the least.
    _of_fast_path("compiler", "compiler", fast_paths.compiler),
    *_of_masks("sparse"),
    _of_fast_path(
        "sparse",
        "gradients, M1, sparse in fp32",
        partial(_gradients, "M1", "sparse", precision="fp32"),
    ),
    Check("language model, adapters", partial(language.steps, kernel="sparse"), fast_path="sparse"),
    _of_fast_path("sparse", "sparse attention in graphs", fast_paths.sparse_in_graphs),
    _of_fast_path("sparse", "speed of long attention", speed.long_attention),
    _of_fast_path("sparse when short", "speed of short attention", speed.short_attention),
    Check("speed of a step", speed.training_step, gpu_only=True, optional=True),
]
