"""Whether a run was still improving when its training ended."""

from collections.abc import Mapping
from math import sqrt


def still_improving(accuracies: Mapping[int, float], n: int) -> bool | None:
    """Whether validation accuracy rose by over two standard errors in the last quarter of a run.

    `accuracies` are in percent by step, on `n` examples. None if none is early enough to tell.
    """
    last = max(accuracies, default=0)
    if not (earlier := [step for step in accuracies if step <= 0.75 * last]):
        return None
    before, after = accuracies[max(earlier)], accuracies[last]
    return after - before > 2 * sqrt((before * (100 - before) + after * (100 - after)) / n)
