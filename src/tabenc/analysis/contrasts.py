"""Differences between two levels of a factor, with the other factors held fixed."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import partial
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from tabenc.analysis.intervals import ALPHA, NO_SPREAD, Estimate, holm, mean_of
from tabenc.analysis.linear import Design, cell_numbers, independent_columns, least_squares
from tabenc.config.analysis import Term
from tabenc.encoding.grid import FACTORS

ENOUGH_SEEDS = 5
ENOUGH_DF = 3  # the fewest residual degrees of freedom with which a fit is tested
FIT = "none (a fit)"
COLUMNS = ["factor", "contrast", "first", "second", "pairs", "seeds", *Estimate._fields, "p_holm"]
Levels = Mapping[str, Collection[str]]  # the levels of each factor, in order
Pairing = Callable[[pd.DataFrame], pd.DataFrame]  # from a grid to its differences
Estimator = Callable[[Pairing], Estimate | None]


class Budget(NamedTuple):
    """The terms that the runs were chosen to estimate, and the grid that they were chosen from."""

    terms: Sequence[Term]
    whole: pd.MultiIndex


class Contrast(NamedTuple):
    factor: str
    first: str
    second: str

    def __str__(self) -> str:
        setting = "" if self.factor in FACTORS else f"{self.factor}: "
        return f"{setting}{self.first} − {self.second}"


# Differences of differences that the paper makes claims about.
E_BY_PE = "(E1 − E0) under CPE − under TPE"
B_BY_M = "(B1 − B0) under M0 − under masks"


def by_seed(scores: pd.DataFrame, factors: Sequence[str]) -> pd.DataFrame:
    """Accuracy, with a row for each encoding and a column for each seed."""
    return scores.pivot(index=list(factors), columns="seed", values="accuracy")


def planned(grid: pd.DataFrame, order: Levels) -> Iterator[Contrast]:
    """The contrasts to test.

    A factor with up to three levels gets every pair of them. With more, each level is compared with
    the first.
    """
    for factor in grid.index.names:
        levels = sorted(grid.index.unique(factor), key=list(order[factor]).index)
        for second, first in combinations(levels, 2):
            if len(levels) <= 3 or second == levels[0] or (first, second) == ("M3", "M1"):
                yield Contrast(factor, first, second)


def differences(grid: pd.DataFrame, contrast: Contrast) -> pd.DataFrame:
    """The differences between encodings that differ only in this contrast, as pairs by seeds."""
    factor, first, second = contrast
    levels, others = grid.index.get_level_values(factor).to_numpy(), grid.index.droplevel(factor)
    if grid.empty:
        return grid.set_axis(others)
    cells, values = cell_numbers(others.codes), grid.to_numpy(float)
    ours, theirs = np.flatnonzero(levels == first), np.flatnonzero(levels == second)
    _, here, there = np.intersect1d(cells[ours], cells[theirs], return_indices=True)
    found = values[ours[here]] - values[theirs[there]]
    shared = np.isfinite(found).any(axis=1)
    return pd.DataFrame(found[shared], others[ours[here][shared]], grid.columns)


def paired(table: np.ndarray) -> Estimate:
    """The mean of a table of differences (pairs by seeds, possibly with gaps), with its interval.

    Runs of one seed see the same examples in the same order, so single cells are not independent
    observations. The unit of observation is the seed if there are enough seeds, and otherwise the
    pair, averaged over its seeds.
    """
    if not len(table):
        return Estimate(np.nan)
    table = table[:, np.isfinite(table).any(axis=0)]
    present = np.isfinite(table)
    means = np.nanmean(table, axis=1)
    seeds = np.median(present.sum(axis=1))
    if seeds < ENOUGH_SEEDS and seeds <= len(table):
        return mean_of(means, "pairs", _seed_variance(table), table.shape[1] - 1)
    # Jackknife pseudo-values equal each seed's mean if there are no gaps, and adjust for any gaps.
    left = present.sum(axis=1, keepdims=True) - present
    without = (np.nansum(table, axis=1, keepdims=True) - np.nan_to_num(table)) / left.clip(min=1)
    overall = without.sum(axis=0) / (left > 0).sum(axis=0)
    return mean_of(means.mean() + (len(overall) - 1) * (overall.mean() - overall), "seeds")


def _seed_variance(table: np.ndarray) -> float:
    """The variance of the mean that is due to noise which all pairs of one seed share.

    The spread between pairs does not show this noise. It is the seeds' variance component,
    estimated by Henderson's third method, which allows gaps.
    """
    if table.shape[1] == 1:
        return 0.0
    pair, seed = np.nonzero(np.isfinite(table))
    values, design = table[pair, seed], Design(pd.DataFrame({"pair": pair, "seed": seed}))
    within, both = design.fit([("pair",)], values), design.fit([("pair",), ("seed",)], values)
    if both.df == 0 or both.rank == within.rank:
        return 0.0
    excess = within.ss - both.ss - (both.rank - within.rank) * both.ss / both.df
    return max(excess, 0.0) / within.df / table.shape[1]


def fitted(grid: pd.DataFrame, terms: Sequence[Term], whole: pd.MultiIndex) -> Estimator:
    """A function that estimates a contrast over the `whole` grid from a least-squares fit.

    The fit is to the encodings' mean accuracies. The function returns None if the contrast is not
    estimable, or if too few degrees of freedom are left to test it.
    """
    values, points = grid.mean(axis=1).to_numpy(), grid.index.append(whole).to_frame(index=False)
    matrix, cells = np.split(Design(points).matrix(terms), [len(grid)])
    kept = independent_columns(matrix)
    fit, row_space = least_squares(values, matrix[:, kept]), np.linalg.pinv(matrix, 1e-9) @ matrix

    def estimate(pair_up: Pairing) -> Estimate | None:
        wanted = pair_up(pd.DataFrame(cells, whole)).mean().to_numpy(float)
        if fit.df_resid < ENOUGH_DF or not np.allclose(wanted @ row_space, wanted):
            return None
        if np.allclose(wanted, 0):  # an interaction that the terms leave out
            return None
        value = float(wanted[kept] @ fit.params)
        if np.sqrt(fit.scale) <= NO_SPREAD:
            return Estimate(value, resampled=FIT, units=len(grid))
        test = fit.t_test(wanted[kept])
        ((low, high),) = test.conf_int(ALPHA)
        return Estimate(value, low, high, FIT, len(grid), float(test.pvalue))

    return estimate


def contrasts(
    grid: pd.DataFrame, order: Levels, budget: Budget | None = None
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The contrasts with Holm's correction over all of them, and the difference within each pair.

    A contrast is estimated from a least-squares fit under a budget, whose runs were chosen for that
    fit, and where no pair exists. Otherwise even one pair is preferred, because a fit can mistake
    an interaction that it omits for an effect.
    """
    factors = grid.index.names
    every = pd.MultiIndex.from_product([grid.index.unique(factor) for factor in factors])
    fits = [fitted(grid, *budget)] if budget else []
    fits.append(fitted(grid, [(factor,) for factor in factors], every))
    family: list[tuple[dict[str, str], Pairing]] = [
        (one._asdict() | {"contrast": str(one)}, partial(differences, contrast=one))
        for one in planned(grid, order)
    ]
    family.append(({"factor": "PE:E", "contrast": E_BY_PE}, _embeddings_by_positions))
    family.append(({"factor": "M:B", "contrast": B_BY_M}, _bias_by_mask))

    rows, pairs = [], []
    for names, pair_up in family:
        table = pair_up(grid)
        candidates = fits if budget or not len(table) else []
        found = filter(None, (fit(pair_up) for fit in candidates))
        estimate = next(found, None) or paired(table.to_numpy())
        most = 200 if names["contrast"] in (E_BY_PE, B_BY_M) else 100  # points
        estimate = estimate.within(-most, most)
        seeds = grid.shape[1] if estimate.resampled == FIT else table.notna().any().sum()
        rows.append(names | {"pairs": len(table), "seeds": seeds} | estimate._asdict())
        pairs += [
            (names["contrast"], "-".join(others), value)
            for others, value in table.mean(axis=1).items()
        ]
    tests = pd.DataFrame(rows, columns=COLUMNS)
    tests["p_holm"] = holm(tests["p"].to_numpy())
    return tests, pd.DataFrame(pairs, columns=["contrast", "others", "difference"])


def _embeddings_by_positions(grid: pd.DataFrame) -> pd.DataFrame:
    return differences(differences(grid, Contrast("E", "E1", "E0")), Contrast("PE", "CPE", "TPE"))


def _bias_by_mask(grid: pd.DataFrame) -> pd.DataFrame:
    bias = differences(grid, Contrast("B", "B1", "B0"))
    masked = bias.rename(lambda mask: mask if mask == "M0" else "masks", level="M")
    masked = masked.groupby(level=bias.index.names).mean()
    return differences(masked, Contrast("M", "M0", "masks"))
