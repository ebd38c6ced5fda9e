"""How a run's validation curve ended: converged, still rising, or flat with no proof of either."""

from collections.abc import Mapping
from math import sqrt

import numpy as np
import pandas as pd

# Only the first is converged. A flat curve proves nothing, since a run can stall and then jump.
AT_CEILING, RISING = "at ceiling", "still improving"
PLATEAU, WITH_THE_BEST = "on a plateau", "level with the best"
UNCLEAR = "unclear"
STATES = (AT_CEILING, RISING, PLATEAU, WITH_THE_BEST, UNCLEAR)


def last_gain(accuracies: Mapping[int, float]) -> float | None:
    """The rise of these accuracies, by step, in a run's last quarter. None if all lie within it."""
    last = max(accuracies, default=0)
    earlier = [step for step in accuracies if step <= 0.75 * last]
    return accuracies[last] - accuracies[max(earlier)] if earlier else None


def still_improving(accuracies: Mapping[int, float], n: int) -> bool | None:
    """Whether validation accuracy rose by over two standard errors in the last quarter of a run.

    `accuracies` are in percent by step, on `n` examples. None if none is early enough to tell.
    """
    if (gain := last_gain(accuracies)) is None:
        return None
    after = accuracies[max(accuracies)]
    before = after - gain
    return gain > 2 * sqrt((before * (100 - before) + after * (100 - after)) / n)


def convergence(runs: pd.DataFrame, shortcuts: Mapping[str, float], margin: float) -> pd.Series:
    """Each run's state, one of STATES. It has none if it is untrained or unfinished.

    `runs` has the columns of runs.csv, and `shortcuts` each experiment's best rule on validation.
    """
    from scipy.special import betaincinv  # `tabenc.results` imports this file, and needs no SciPy

    best, n = runs["best_validation"].astype(float), runs["validation_n"].astype(float)
    # Clopper and Pearson's one-sided 95% limit, which a small validation set leaves far below.
    at_least = 100 * betaincinv(best / 100 * n, n - best / 100 * n + 1, 0.05)
    experiment = runs["experiment"]
    shortcut = experiment.map(shortcuts).astype(float)
    # A run that may be no better than the shortcut may have the rest of the task still to learn.
    at_ceiling = (best >= 100 - margin - 1e-9) & (at_least >= np.fmax(100 - 2 * margin, shortcut))

    reachable = np.fmax(best.groupby(experiment).transform("max"), shortcut)
    noise = 2 * np.sqrt((best * (100 - best) + reachable * (100 - reachable)) / n)
    behind = reachable - best > np.maximum(noise, margin)

    # A rise that is too small for the validation set to prove does not make a curve flat.
    rising, flat = runs["still_improving"].eq(True), runs["last_gain"].astype(float) <= margin
    states = np.select([at_ceiling, rising, flat & behind, flat], STATES[:-1], UNCLEAR)
    return pd.Series(states, runs.index).where(best.notna() & (runs["steps_taken"] > 0))
