"""Differences between two levels of a factor, with the other factors held fixed."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import partial
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from tabenc.analysis.comparisons import Scores
from tabenc.analysis.intervals import Estimate, holm
from tabenc.analysis.linear import Design, cell_numbers
from tabenc.analysis.luck import Runs
from tabenc.config.analysis import Term
from tabenc.encoding.grid import FACTORS

FEWEST_MISFIT_DF = 3  # the fewest residual degrees of freedom with which a fit is tested
FIT = "none (a fit)"
COLUMNS = ["factor", "contrast", "first", "second", "pairs", "seeds", *Estimate._fields, "p_holm"]
Levels = Mapping[str, Collection[str]]  # the levels of each factor, in order
Pairing = Callable[[pd.DataFrame], pd.DataFrame]  # from a grid to its differences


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


def planned(grid: pd.DataFrame, order: Levels, every_pair: bool = False) -> Iterator[Contrast]:
    """The contrasts to test.

    A factor with up to three levels gets every pair of them. With more, each level is compared with
    the first, unless `every_pair` is asked for.
    """
    for factor in grid.index.names:
        levels = sorted(grid.index.unique(factor), key=list(order[factor]).index)
        for second, first in combinations(levels, 2):
            is_usual = len(levels) <= 3 or second == levels[0] or (first, second) == ("M3", "M1")
            if every_pair or is_usual:
                yield Contrast(factor, first, second)


def differences(grid: pd.DataFrame, contrast: Contrast) -> pd.DataFrame:
    """The differences between encodings that differ only in this contrast, a row for each pair."""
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


def paired(runs: Runs, pairs: np.ndarray) -> np.ndarray:
    """Each pair's difference as weights of runs, on the seeds that all its encodings have.

    `pairs` has weights of labels. A pair whose encodings share no seed gets weights of zero.
    """
    lacking = runs.means @ runs.by_seed == 0
    shared = ~((pairs != 0) @ lacking)
    share = shared / shared.sum(axis=1, keepdims=True).clip(min=1)
    return pairs[:, runs.codes] * (share @ runs.by_seed.T)


class _Fit:
    """A least-squares fit to the means of some encodings, which predicts the `whole` grid."""

    def __init__(
        self, encodings: pd.MultiIndex, terms: Sequence[Term], whole: pd.MultiIndex
    ) -> None:
        points = encodings.append(whole).to_frame(index=False)
        self._matrix, cells = np.split(Design(points).matrix(terms), [len(encodings)])
        self._whole, self._inverse = pd.DataFrame(cells, whole), np.linalg.pinv(self._matrix, 1e-9)
        self._df = len(encodings) - round(np.trace(self._matrix @ self._inverse))

    def weights(self, pair_up: Pairing) -> np.ndarray | None:
        """The weights of the encodings that estimate a contrast, if the fit can test it."""
        wanted = pair_up(self._whole).mean().to_numpy(float)
        weights = wanted @ self._inverse
        if self._df < FEWEST_MISFIT_DF or not np.allclose(weights @ self._matrix, wanted):
            return None
        return (
            None if np.allclose(wanted, 0) else weights
        )  # an interaction that the terms leave out

    def misfit(self, weights: np.ndarray, means: np.ndarray) -> tuple[float, float]:
        """The variance of that estimate by the residuals, and its degrees of freedom."""
        residuals = means - self._matrix @ (self._inverse @ means)
        return (weights @ weights) * (residuals @ residuals) / self._df, self._df


class _Planned(NamedTuple):
    names: dict[str, str]
    others: list[str]  # for each pair, the levels that its encodings share
    pairs: np.ndarray  # for each pair, the weights of the runs
    fit: tuple[_Fit, np.ndarray] | None  # with the weights of the encodings


class Family:
    """The contrasts that these runs can estimate. `order` names the factors.

    A contrast is estimated from a least-squares fit under a budget, whose runs were chosen for that
    fit, and where no pair exists. Otherwise even one pair is preferred, because a fit can mistake
    an interaction that it omits for an effect.
    """

    def __init__(self, runs: Runs, order: Levels, budget: Budget | None = None) -> None:
        encodings = pd.MultiIndex.from_frame(runs.table.drop_duplicates("label")[list(order)])
        # Pairing the rows of an identity matrix gives each difference as weights of the encodings.
        grid = pd.DataFrame(np.eye(len(encodings)), encodings)
        every = pd.MultiIndex.from_product([encodings.unique(factor) for factor in order])
        fits = [_Fit(encodings, *budget)] if budget else []
        fits.append(_Fit(encodings, [(factor,) for factor in order], every))
        family: list[tuple[dict[str, str], Pairing]] = [
            (one._asdict() | {"contrast": str(one)}, partial(differences, contrast=one))
            # Among the formats of a model that is not trained, none is the usual one.
            for one in planned(grid, order, every_pair=not runs.trained.any())
        ]
        family.append(({"factor": "PE:E", "contrast": E_BY_PE}, _embeddings_by_positions))
        family.append(({"factor": "M:B", "contrast": B_BY_M}, _bias_by_mask))

        self._planned = []
        for names, pair_up in family:
            table = pair_up(grid)
            pairs = paired(runs, table.to_numpy())
            kept = pairs.any(axis=1)
            tried = ((fit, fit.weights(pair_up)) for fit in fits if budget or not kept.any())
            fit = next(((fit, found) for fit, found in tried if found is not None), None)
            others = ["-".join(levels) for levels in table.index[kept]]
            self._planned.append(_Planned(names, others, pairs[kept], fit))

    def leave_out(self, factor: str) -> None:
        """Test none of that factor's contrasts."""
        self._planned = [one for one in self._planned if one.names["factor"] != factor]

    def tests(self, compared: Scores) -> pd.DataFrame:
        """COLUMNS for each contrast, with Holm's correction over all of them."""
        runs, rows = compared.runs, []
        for names, _, pairs, by_fit in self._planned:
            most = 200 if names["contrast"] in (E_BY_PE, B_BY_M) else 100  # points
            estimate, seeds = Estimate(np.nan), np.count_nonzero(pairs.any(axis=0) @ runs.by_seed)
            if by_fit:
                fit, weights = by_fit
                misfit = fit.misfit(weights, compared.values)
                estimate = compared.test(weights @ runs.means, most, misfit)
                estimate, seeds = (
                    estimate._replace(resampled=FIT, units=len(weights)),
                    runs.by_seed.shape[1],
                )
            elif len(pairs):
                estimate = compared.test(pairs.mean(axis=0), most)
            rows.append(names | {"pairs": len(pairs), "seeds": seeds} | estimate._asdict())
        tests = pd.DataFrame(rows, columns=COLUMNS)
        return tests.assign(p_holm=holm(tests["p"].to_numpy()))

    def pairs(self, compared: Scores) -> pd.DataFrame:
        """The difference within each pair of each contrast."""
        rows = [
            (names["contrast"], *pair)
            for names, others, pairs, _ in self._planned
            for pair in zip(others, pairs @ compared.percent, strict=True)
        ]
        return pd.DataFrame(rows, columns=["contrast", "others", "difference"])


def _embeddings_by_positions(grid: pd.DataFrame) -> pd.DataFrame:
    return differences(differences(grid, Contrast("E", "E1", "E0")), Contrast("PE", "CPE", "TPE"))


def _bias_by_mask(grid: pd.DataFrame) -> pd.DataFrame:
    bias = differences(grid, Contrast("B", "B1", "B0"))
    masked = bias.rename(lambda mask: mask if mask == "M0" else "masks", level="M")
    masked = masked.groupby(level=bias.index.names).mean()
    return differences(masked, Contrast("M", "M0", "masks"))
