"""The checks, in the order in which they run."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from tabenc.attention.choose import Kernel
from tabenc.core.cards import FastPath
from tabenc.selftest import fast_paths, gradients, machine, memory, runs, speed
from tabenc.selftest.subject import Facts, SkippedError, Subject


class Check(NamedTuple):
    name: str
    run: Callable[[Subject], Facts]  # it raises if the check fails
    gpu_only: bool = False
    short: bool = False  # it is part of the short form
    fast_path: FastPath | None = None  # which is used by default once all its checks have passed
    needed: bool = True  # no study should train where it fails


def _gradients(mask: str, kernel: Kernel, subject: Subject) -> Facts:
    if subject.short and not subject.on_gpu:
        raise SkippedError("the short form leaves this out on a CPU")
    return gradients.against_float64(mask, kernel, subject)


def _of_mask(mask: str) -> list[Check]:
    dense, sparse, usual = (partial(_gradients, mask, one) for one in ("dense", "sparse", "auto"))
    name, short = f"gradients, {mask}", mask == "M1"
    return [
        Check(f"{name}, dense", dense, short=short),
        Check(f"{name}, sparse", sparse, short=short, fast_path="sparse", needed=False),
        *([Check(f"{name}, default", usual)] if short else []),  # a CPU has a pass of its own
    ]


CHECKS = [
    Check("driver", machine.driver, short=True),
    Check("card", machine.card, gpu_only=True, short=True),
    Check("precision", machine.precision, short=True),
    Check("disk", machine.disk, short=True),
    Check("lock", machine.lock, short=True),
    Check("stopping and resuming", runs.resuming, short=True),
    Check("deterministic kernels", runs.deterministic, gpu_only=True, needed=False),
    Check("learning", runs.learning),
    Check("largest batch", memory.largest_batch, gpu_only=True),
    Check("running out of memory", memory.recovery),
    Check("graphs", fast_paths.graphs, True, short=True, fast_path="graphs", needed=False),
    *(check for number in range(7) for check in _of_mask(f"M{number}")),
    Check(
        "speed of short attention", speed.short_attention, True, fast_path="sparse", needed=False
    ),
    Check("speed of long attention", speed.long_attention, True, fast_path="sparse", needed=False),
    Check("pace", speed.pace, gpu_only=True, short=True, needed=False),
    Check("compiler", fast_paths.compiler, gpu_only=True, fast_path="compiler", needed=False),
    Check("speed of a step", speed.training_step, gpu_only=True, needed=False),
]
