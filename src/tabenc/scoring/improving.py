"""How a run's validation curve ended: converged, still rising, or flat with no proof of either."""

from collections.abc import Mapping
from math import sqrt

import numpy as np
import pandas as pd

# Only the first is converged. A flat curve proves nothing, since a run can stall and then jump.
AT_CEILING, RISING = "at ceiling", "still improving"
PLATEAU, WITH_THE_BEST = "on a plateau", "level with the best"
STATES = (AT_CEILING, RISING, PLATEAU, WITH_THE_BEST)


def still_improving(accuracies: Mapping[int, float], n: int) -> bool | None:
    """Whether validation accuracy rose by over two standard errors in the last quarter of a run.

    `accuracies` are in percent by step, on `n` examples. None if none is early enough to tell.
    """
    last = max(accuracies, default=0)
    if not (earlier := [step for step in accuracies if step <= 0.75 * last]):
        return None
    before, after = accuracies[max(earlier)], accuracies[last]
    return after - before > 2 * sqrt((before * (100 - before) + after * (100 - after)) / n)


def convergence(runs: pd.DataFrame, shortcuts: Mapping[str, float], margin: float) -> pd.Series:
    """Each run's state, one of STATES. It has none if it is untrained, or too seldom validated.

    `runs` has the columns of runs.csv, and `shortcuts` each experiment's best rule on validation.
    """
    from scipy.special import betaincinv  # `tabenc.results` imports this file, and needs no SciPy

    best, n = runs["best_validation"].astype(float), runs["validation_n"].astype(float)
    # Clopper and Pearson's one-sided 95% limit, which a small validation set leaves far below.
    at_least = 100 * betaincinv(best / 100 * n, n - best / 100 * n + 1, 0.05)
    at_ceiling = (best >= 100 - margin - 1e-9) & (at_least >= 100 - 2 * margin)

    experiment = runs["experiment"]
    shortcut = experiment.map(shortcuts).astype(float)
    reachable = np.fmax(best.groupby(experiment).transform("max"), shortcut)
    noise = 2 * np.sqrt((best * (100 - best) + reachable * (100 - reachable)) / n)
    behind = reachable - best > np.maximum(noise, margin)

    rising, flat = runs["still_improving"].eq(True), runs["still_improving"].eq(False)
    states = np.select([at_ceiling, rising, flat & behind, flat], STATES, "")
    return pd.Series(states, runs.index).where((states != "") & (runs["steps_taken"] > 0))
