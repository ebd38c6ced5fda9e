"""95% intervals, the error that comes from the choice of examples, and how errors combine.

docs/statistics.md cites each method.
"""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np
from scipy import special
from statsmodels.stats.proportion import proportion_confint

ALPHA = 0.05
NO_SPREAD = 1e-9  # a smaller standard error is taken for rounding error
Alpha = float | np.ndarray  # a column of error rates gives a row of results for each
# The error rates at which intervals are computed to find a p value. ALPHA is one of them.
LADDER = np.unique([ALPHA, *2 * special.ndtr(-np.linspace(0, 7, 71))])[::-1, None]


class Estimate(NamedTuple):
    value: float
    low: float = np.nan
    high: float = np.nan
    resampled: str = ""  # what the interval generalises over, such as seeds or examples
    units: int = 0  # the number of runs or encodings that it rests on
    p: float = np.nan  # the p value of the hypothesis that the true value is zero


class Reach(NamedTuple):
    """How far intervals reach below and above their values, in points."""

    below: np.ndarray
    above: np.ndarray

    def plus(self, other: "Reach") -> "Reach":
        """The reach of a sum of independent errors: Zou and Donner's recovery of variances."""
        return Reach(np.hypot(self.below, other.below), np.hypot(self.above, other.above))

    def times(self, factor: np.ndarray | float) -> "Reach":
        return Reach(self.below * factor, self.above * factor)

    def mirrored(self) -> "Reach":
        """The reach of the values' negatives."""
        return Reach(self.above, self.below)

    def around(self, value: np.ndarray, least: float, most: float) -> dict[str, np.ndarray]:
        """The columns `value`, `low` and `high`, clipped to the range of possible values."""
        columns = {"value": value, "low": value - self.below, "high": value + self.above}
        return {name: np.clip(column, least, most) for name, column in columns.items()}


def z_of(alpha: Alpha) -> np.ndarray:
    """The number of standard errors that a normal interval reaches each way."""
    return -special.ndtri(alpha / 2)


def of_accuracies(percent: np.ndarray, examples: float | np.ndarray, alpha: Alpha = ALPHA) -> Reach:
    """The reach of accuracies over the choice of examples: Agresti and Coull's."""
    low, high = proportion_confint(percent / 100 * examples, examples, alpha, "agresti_coull")
    return Reach(percent - 100 * low, 100 * high - percent)


def of_differences(
    total: np.ndarray, squares: np.ndarray, examples: int, alpha: Alpha = ALPHA
) -> Reach:
    """The reach of paired differences over the choice of examples.

    `total` and `squares` are the sums of the examples' differences, and of their squares. The
    interval is Bonett and Price's, which statsmodels lacks: Wald's, after one win and one loss are
    added. So it also suits graded verdicts, such as F1's or a mean over seeds.
    """
    value, centre = total / examples, total / (examples + 2)
    variance = ((squares + 2) / (examples + 2) - centre**2) / (examples + 2)
    half = z_of(alpha) * np.sqrt(variance)
    return Reach((value - centre + half).clip(min=0), (centre + half - value).clip(min=0)).times(
        100
    )


def mean_of_sets(sets: Sequence[Reach]) -> Reach:
    """The reach of the mean of independent test sets."""
    return reduce(Reach.plus, sets).times(1 / len(sets))


def p_values(value: np.ndarray, ladder: Reach) -> np.ndarray:
    """For each value, the error rate at which its interval just reaches zero: a two-sided p.

    `ladder` has the reach at each rate of LADDER, whose last is the smallest p that is given.
    """
    towards_zero, z = np.where(value > 0, ladder.below, ladder.above), z_of(LADDER[:, 0])
    found = [
        np.nan if np.isnan(reach).any() else np.interp(abs(one), reach, z)
        for one, reach in zip(value, towards_zero.T, strict=True)
    ]
    return 2 * special.ndtr(-np.array(found, float))


def holm(p: np.ndarray) -> np.ndarray:
    """p adjusted so that a family has at most a 5% chance of any false finding. NaN stays NaN."""
    import pingouin  # it takes seconds to load, and the figures and the report need none of it

    return pingouin.multicomp(np.asarray(p, float), ALPHA, "holm")[1]


def discoveries(p: np.ndarray) -> np.ndarray:
    """Which tests pass, if 5% of those that do may be false: Benjamini and Hochberg's rule."""
    import pingouin

    return pingouin.multicomp(np.asarray(p, float), ALPHA, "fdr_bh")[1] <= ALPHA
