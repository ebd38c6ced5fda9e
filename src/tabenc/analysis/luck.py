"""The luck of training: how far a mean of runs may lie from what endless seeds would give.

Every interval and test takes it from here. docs/statistics.md explains and cites the method.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import special
from statsmodels.stats.proportion import proportion_confint

from tabenc.analysis.intervals import ALPHA, NO_SPREAD, Alpha, Reach, z_of
from tabenc.analysis.linear import Design
from tabenc.config.analysis import Term

# What an interval generalises over, as the column `resampled` names it.
SEEDS, RUNS, EXAMPLES, NO_INTERVAL = "seeds", "runs", "examples", "none"
ENOUGH_SEEDS = 3  # for any number of encodings
ENOUGH_TWINS = 4  # this many encodings make two seeds enough
# With one seed, the residual degrees of freedom that a fit must leave.
FIT_MUST_LEAVE = {"two_way": 20, "main": 6}
# The least variance that the runs of one seed and level are taken to share, beside a run's own.
SHARED = 1 / 8
FEW_RUNS = 12
EDGE = 0.05  # a mean nearer to 0 or 1 counts as this near, when a residual is scaled by it
MARKS = 1000  # runs are drawn with their scores rounded to this many steps


def enough_seeds(encodings: int) -> int:
    """The fewest seeds that show the luck of training of this many encodings, in any design."""
    return 2 if encodings >= ENOUGH_TWINS else ENOUGH_SEEDS


class Runs:
    """Some runs of one experiment, and the way in which their luck can be estimated.

    `table` has a row for each run: its label, seed and `factors`. The labels in `untrained` are of
    models that were not trained, and so have no luck.
    """

    def __init__(
        self, table: pd.DataFrame, factors: Sequence[str], untrained: Collection[str] = ()
    ) -> None:
        self.table = table
        self.codes, labels = pd.factorize(table["label"])
        self.labels: list[str] = labels.tolist()
        self.seeds = np.bincount(self.codes, minlength=len(labels))  # how many each label has
        self.trained = ~table["label"].isin(untrained).to_numpy()
        own = self.codes == np.arange(len(labels))[:, None]
        self.means = own / self.seeds[:, None]  # the weights that average each label's runs
        seed = pd.factorize(table["seed"])[0]
        self.by_seed = (seed[:, None] == np.unique(seed)).astype(float)

        is_trained = self.means @ self.trained > 0
        counts = self.seeds[is_trained]
        self.witnesses = witnesses(counts.sum(), len(counts))
        self.source, self._basis = NO_INTERVAL, np.empty((0, 0))
        if not len(counts):
            self.source = EXAMPLES
        elif np.median(counts) >= enough_seeds(len(counts)):
            self.source = SEEDS
            self._basis = np.sqrt(self.means[is_trained][:, self.trained]).T
        elif (basis := _factorial_basis(table.loc[self.trained, list(factors)])) is not None:
            self.source, self._basis = RUNS, basis

    def resampled(self, weights: np.ndarray) -> np.ndarray:
        """What the interval of each row of weights generalises over."""
        return np.where(np.abs(weights) @ self.trained > 0, self.source, EXAMPLES)

    def luck(self, percent: np.ndarray) -> "Luck":
        """The luck that shows in these scores, of which each run has one."""
        shares, dispersion = np.clip(percent / 100, 0, 1), np.zeros((2, len(percent)))
        if self.source in (SEEDS, RUNS):
            dispersion[:, self.trained] = self._dispersion(shares[self.trained])
        return Luck(self, shares, dispersion)

    def _dispersion(self, shares: np.ndarray) -> np.ndarray:
        """For each trained run, its variance divided by μ(1 − μ), where μ is its true mean.

        There are two rows of Pearson's estimates: from all encodings, and from the run's own.
        The pooled one is raised for its uncertainty, which is large if a few encodings make it.
        """
        fitted = self._basis @ (self._basis.T @ shares)
        means, codes = fitted.clip(EDGE, 1 - EDGE), self.codes[self.trained]
        squares = np.bincount(codes, (shares - fitted.clip(0, 1)) ** 2 / (means * (1 - means)))
        df = np.bincount(codes, 1 - np.square(self._basis).sum(axis=1))
        pooled = squares.sum() / df.sum()
        unsure = np.square(squares - pooled * df).sum() / df.sum() ** 2
        pooled_df = df.sum() if unsure <= NO_SPREAD**2 else min(df.sum(), 2 * pooled**2 / unsure)
        pooled *= (special.stdtrit(pooled_df, ALPHA / 2) / z_of(ALPHA)) ** 2
        own = squares / df.clip(min=1e-6)
        if self.source == SEEDS:
            # If only some encodings can fail, a mean would hide them among the steady ones.
            pooled = max(pooled, np.sqrt(np.average(own**2, weights=df)))
        else:
            pooled *= 1 + SHARED  # a fit takes what a seed shares for an effect
        return np.stack([np.full(len(codes), pooled), own[codes]])


def _factorial_basis(levels: pd.DataFrame) -> np.ndarray | None:
    """An orthonormal basis of the fullest fit that leaves enough degrees of freedom, if any."""
    design = Design(levels)
    main: list[Term] = [(factor,) for factor in levels]
    for name, terms in ("two_way", [*main, *combinations(levels, 2)]), ("main", main):
        if len(levels) - design.rank(terms) >= FIT_MUST_LEAVE[name]:
            return design.orthonormal(terms)
    return None


@dataclass(frozen=True)
class Luck:
    """The luck of some runs on one test set. A reach is in points, and NaN if it is unknown."""

    runs: Runs
    shares: np.ndarray  # each run's score, from 0 to 1
    dispersion: np.ndarray  # each run's, pooled and its own

    def of_means(self, weights: np.ndarray, alpha: Alpha = ALPHA) -> Reach:
        """The reach of each weighted mean of runs. A row of `weights` adds up to 1."""
        trained = weights @ self.runs.trained
        reach = reach_of(
            weights @ self.shares, self.noise(weights), self.runs.witnesses, alpha, trained
        )
        unknown = (trained > 0) & (self.runs.source == NO_INTERVAL)
        return reach.times(np.where(unknown, np.nan, 1))

    def of_contrast(
        self, weights: np.ndarray, alpha: Alpha = ALPHA, misfit: tuple[float, float] = (0, 1)
    ) -> Reach:
        """The reach of a sum of the runs' scores, with weights that add up to 0.

        It is that of a difference between two means. It is raised if the seeds disagree by more
        than that allows, or if `misfit` does: another variance, with its degrees of freedom.
        """
        size = weights.clip(min=0).sum()
        sides = np.stack([weights, -weights]).clip(min=0) / size
        both = self.of_means(sides, alpha).times(size)
        first, second = (Reach(*(end[..., [side]] for end in both)) for side in (0, 1))
        means = sides @ self.shares
        allowed = (100 * size) ** 2 * (self.noise(sides) @ (means * (1 - means)))
        apart = 100 * (self.shares - (self.runs.means @ self.shares)[self.runs.codes])
        widest = [
            special.stdtrit(df, alpha / 2) ** 2 * variance
            for seen in (between_seeds(weights * apart, self.runs.by_seed), misfit)
            for variance, df in [at_least(allowed, *seen)]
        ]
        extra = np.sqrt((np.maximum(*widest) - z_of(alpha) ** 2 * allowed).clip(min=0))
        return first.plus(second.mirrored()).plus(Reach(extra, extra))

    def by_chance(self, level: float, ordinary: np.ndarray) -> np.ndarray:
        """For each label, the chance of so high a mean if its runs were those of `ordinary` labels.

        Where a run now and then leaps, some encoding of many does so with every seed, far more
        often than a variance suggests. This is the bootstrap's one-sided p for a true mean of at
        most `level` points, found by convolution. It is 0 where no other seeds can show leaps.
        """
        runs, chance = self.runs, np.zeros(len(self.runs.labels))
        pool = runs.trained & ordinary[runs.codes]
        excess = 100 * self.shares[pool] - level
        if runs.source != SEEDS or not (excess < 0).any():
            return chance
        # If the pool's mean is over the level, its high runs are drawn less often, to meet it.
        under, over = -excess[excess < 0].sum(), excess[excess > 0].sum()
        often = np.where(excess > 0, under / max(over, under), 1)
        marks = np.rint(MARKS * self.shares).astype(int)
        one_run = np.bincount(marks[pool], often) / often.sum()
        totals, trained = np.bincount(runs.codes, marks).astype(int), runs.means @ runs.trained > 0
        for seeds in np.unique(runs.seeds[trained]):
            size, own = seeds * MARKS + 1, trained & (runs.seeds == seeds)
            of_total = np.fft.irfft(np.fft.rfft(one_run, size) ** seeds, size)
            chance[own] = of_total[::-1].cumsum()[::-1][totals[own]]
        return chance.clip(0, 1)

    def dispersion_of(self, weights: np.ndarray) -> np.ndarray:
        """The dispersion of the runs in each weighted mean: pooled, or their own if larger."""
        squares = np.square(weights)
        return ((squares @ self.dispersion.T).max(axis=1) / squares.sum(axis=1)).clip(max=1)

    def noise(self, weights: np.ndarray) -> np.ndarray:
        """The inverse of each weighted mean's effective sample size."""
        alone = np.square(weights).sum(axis=1)
        together = np.square(weights @ self.runs.by_seed).sum(axis=1)
        return self.dispersion_of(weights) * (alone + SHARED * (together - alone))


def reach_of(
    share: np.ndarray | float,
    noise: np.ndarray,
    runs: np.ndarray | int,
    alpha: Alpha = ALPHA,
    trained: np.ndarray | float = 1,
) -> Reach:
    """The reach of a mean whose effective sample size is 1 / `noise`.

    It is Wilson's, plus room for an outcome so rare that as many `runs` may all have missed it.
    `trained` is the share of the mean that is of trained models.
    """
    share, size = np.clip(share, 0, 1), 1 / np.maximum(noise, NO_SPREAD**2)
    low, high = proportion_confint(share * size, size, alpha, "wilson")
    unseen = trained * unseen_share(runs, alpha)
    seen = Reach(share - low, high - share)
    return seen.plus(Reach(unseen * share, unseen * (1 - share))).times(100)


def witnesses(runs: np.ndarray | int, encodings: int) -> np.ndarray:
    """The runs that could have shown a rare outcome: the repeats, or the encodings if more.

    Up to FEW_RUNS all count, since so few leave much room for such an outcome anyway.
    """
    return np.maximum(np.maximum(runs - encodings, encodings), np.minimum(runs, FEW_RUNS))


def unseen_share(runs: np.ndarray | int, alpha: Alpha = ALPHA) -> np.ndarray:
    """The largest likely share of an outcome that none of these runs had: about 3 / `runs`.

    To miss it is one risk for the whole study, which a correction for many tests need not divide.
    Only a few runs could all fall one way by chance, so only they get more room at a smaller rate.
    """
    rate = np.where(runs > FEW_RUNS, np.maximum(alpha, ALPHA), alpha)
    return 1 - rate ** (1 / np.maximum(runs, 1))


def between_seeds(errors: np.ndarray, by_seed: np.ndarray) -> tuple[float, float]:
    """The variance of a sum of the runs' errors if a seed's runs are one cluster, and its df."""
    seeds = by_seed.shape[1]
    if seeds == 1:
        return 0, 1
    return np.square(errors @ by_seed).sum() * seeds / (seeds - 1), seeds - 1


def at_least(allowed: float, seen: float, df: float) -> tuple[float, float]:
    """The larger of two variances, with Satterthwaite's degrees of freedom.

    `allowed` counts as exact. What `seen` has beyond it rests on `df` degrees of freedom.
    """
    if seen <= allowed + NO_SPREAD:
        return allowed, np.inf
    return seen, df * (seen / (seen - allowed)) ** 2
