"""95% intervals and their tests. docs/statistics.md cites each method."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats
from statsmodels.stats.proportion import proportion_confint
from statsmodels.stats.weightstats import DescrStatsW

ALPHA = 0.05
# The fewest units for an interval: with two, it would span 12.7 standard errors each way.
ENOUGH_UNITS = 3
NO_SPREAD = 1e-9  # a smaller standard error is taken for rounding error


class Estimate(NamedTuple):
    value: float
    low: float = np.nan
    high: float = np.nan
    resampled: str = ""  # what the interval generalises over, such as seeds or examples
    units: int = 0  # the number of those units
    p: float = np.nan  # the p value of the hypothesis that the true value is zero

    def within(self, least: float, most: float) -> "Estimate":
        """This estimate, clipped to the range of possible values."""
        value, low, high = np.clip(self[:3], least, most).tolist()
        return self._replace(value=value, low=low, high=high)


def mean_of(values: np.ndarray, resampled: str, shared: float = 0, shared_df: int = 1) -> Estimate:
    """The mean of independent differences, with Student's t interval and test.

    `shared` is a variance that all units have in common, estimated with `shared_df` degrees of
    freedom. Too few units, or units that are all equal, give no interval and no test.
    """
    import pingouin  # it takes seconds to load, and the figures and the report need none of it

    n, mean = len(values), float(values.mean())
    if n < ENOUGH_UNITS:
        return Estimate(mean, resampled=resampled * (n > 1), units=n)
    own = values.var(ddof=1) / n
    if (error := np.sqrt(own + shared)) <= NO_SPREAD:
        return Estimate(mean, resampled=resampled, units=n)
    if shared:
        df = error**4 / (own**2 / (n - 1) + shared**2 / shared_df)  # Satterthwaite
        p = 2 * stats.t.sf(abs(mean) / error, df)
    else:
        with np.errstate(all="ignore"):  # its Bayes factor, which is not used, can overflow
            df, p = pingouin.ttest(values, 0).loc["T_test", ["dof", "p_val"]]
    low, high = stats.t.interval(1 - ALPHA, df, mean, error)
    return Estimate(mean, low, high, resampled, n, p)


def accuracy_of(percent: np.ndarray, sizes: Sequence[int]) -> Estimate:
    """The mean of `percent`, seeds by test sets of these sizes.

    The interval adds the errors of the examples (Agresti and Coull's) and of the seeds
    (Student's), and is named after the larger.
    """
    n, means = np.asarray(sizes, int), percent.mean(axis=0)
    low, high = 100 * np.array(proportion_confint(means / 100 * n, n, ALPHA, "agresti_coull"))
    examples = _mean_of_sets(np.stack([means, low, high], axis=1), int(n.sum()))
    if len(percent) == 1:
        return examples.within(0, 100)
    value, by_seed = examples.value, DescrStatsW(percent.mean(axis=1))
    reach = by_seed.tconfint_mean(ALPHA)[1] - value
    low, high = np.hypot([value - examples.low, examples.high - value], reach)
    over = ("seeds", len(percent)) if 2 * reach > examples.high - examples.low else examples[3:5]
    return Estimate(value, value - low, value + high, *over).within(0, 100)


def difference_of(
    first: Sequence[np.ndarray], second: Sequence[np.ndarray], graded: bool = False
) -> Estimate:
    """The lead of one model over another, from their verdicts on the examples of some test sets.

    A verdict may be the share of a model's seeds that get the example right. There is no p: two
    runs differ by the luck of training too, which examples cannot show. If verdicts are `graded`,
    as F1's are, an example is a win or a loss by its difference.
    """
    leads = [_paired_lead(ours, theirs, graded) for ours, theirs in zip(first, second, strict=True)]
    return _mean_of_sets(100 * np.array(leads), sum(map(len, first))).within(-100, 100)


def _paired_lead(ours: np.ndarray, theirs: np.ndarray, graded: bool) -> tuple[float, float, float]:
    """A difference of paired shares, with Bonett and Price's interval, which statsmodels lacks.

    It is Wald's, after one win and one loss are added.
    """
    wins, losses, n = ours @ (1.0 - theirs), theirs @ (1.0 - ours), len(ours) + 2
    if graded:
        wins, losses = (ours - theirs).clip(0).sum(), (theirs - ours).clip(0).sum()
    lead, centre = (wins - losses) / len(ours), (wins - losses) / n
    reach = stats.norm.isf(ALPHA / 2) * np.sqrt(((wins + losses + 2) / n - centre**2) / n)
    return lead, min(centre - reach, lead), max(centre + reach, lead)


def _mean_of_sets(sets: np.ndarray, examples: int) -> Estimate:
    """The mean of independent test sets, each a row of value, low and high.

    The distances to their limits add in squares: Zou and Donner's recovery of variances (MOVER).
    """
    value = float(sets[:, 0].mean())
    below, above = np.linalg.norm(sets[:, 1:] - sets[:, :1], axis=0) / len(sets)
    return Estimate(value, value - below, value + above, "examples", examples)


def holm(p: np.ndarray) -> np.ndarray:
    """p adjusted so that a family has at most a 5% chance of any false finding. NaN stays NaN."""
    import pingouin

    return pingouin.multicomp(np.asarray(p, float), ALPHA, "holm")[1]
