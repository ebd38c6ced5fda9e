"""ANOVA with Type II sums of squares, by comparing nested fits."""

from collections.abc import Collection, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special, stats

from tabenc.analysis import luck
from tabenc.analysis.intervals import LADDER, Reach, p_values
from tabenc.analysis.linear import Design, Fit
from tabenc.config.analysis import Term

COLUMNS = ["term", "df", "ss", "F", "p", "eta2", "partial_eta2"]
TEST = ["design_effect", "error_df"]
FEWEST_ERROR_DF = 4  # with fewer, runs that either learn or fail too often agree by chance
RESIDUAL = "Residual"
ROUNDING = 1e-12  # a smaller share of the total sum of squares is taken for rounding error


def anova(
    runs: pd.DataFrame,
    response: str,
    terms: Sequence[Term],
    factors: Sequence[str],
    untrained: Collection[str] = (),
) -> pd.DataFrame:
    """One row for each term, then the residual: COLUMNS, `omega2`, `note` and TEST.

    What cannot be estimated is NaN, and `note` says why. The factors that are not among the terms
    are used only to name aliases. If the runs have a `seed`, p allows for the luck of training,
    and is given only where `luck.Runs` can estimate that; `untrained` is as there. Otherwise they
    count as independent and equally noisy, and p is the classical one.
    """
    values = runs[response].to_numpy(float)
    percent = response.lower() == "accuracy" and not 0 < values.max() <= 1
    return Anova(runs, terms, factors, untrained).table(values, 100 if percent else values.max())


class _Term(NamedTuple):
    name: str
    note: str
    added: np.ndarray  # orthonormal columns for what it adds to the terms that do not contain it
    shared: np.ndarray  # their covariance, if each seed moves each of its cells with variance 1
    shift: float  # its sum of squares, at most, if one of its cells moves by 1


class Anova:
    """The part of an ANOVA that follows from the runs' levels and seeds."""

    def __init__(
        self,
        runs: pd.DataFrame,
        terms: Sequence[Term],
        factors: Sequence[str],
        untrained: Collection[str] = (),
    ) -> None:
        design = Design(runs[list(factors)])
        self._basis, self._seeded = design.orthonormal(terms), "seed" in runs
        seeds = runs["seed"] if self._seeded else np.zeros(len(runs))
        self._by_seed = pd.get_dummies(seeds).to_numpy(float)
        self._witnesses = luck.witnesses(len(runs), len(runs.drop_duplicates(list(factors))))
        self._luck_unknown = self._seeded and _luck_unknown(runs, factors, untrained)
        self._terms = []
        for term in terms:
            others = [other for other in terms if not set(term) <= set(other)]
            reduced, fuller = design.orthonormal(others), design.orthonormal([*others, term])
            # Ranks, not column counts: M4-M6 exist only with T2, so T x M has empty cells.
            df = fuller.shape[1] - reduced.shape[1]
            added = fuller @ np.linalg.svd(reduced.T @ fuller)[2][reduced.shape[1] :].T
            cells = design.matrix([term])[:, 1:]
            moved = np.hstack([(added.T * seed) @ cells for seed in self._by_seed.T])
            note = _aliasing(design, term, df, terms, factors)
            shift = np.square(added.T @ cells).sum(axis=0).max()
            self._terms.append(_Term(":".join(term), note, added, moved @ moved.T, shift))

    def table(self, values: np.ndarray, ceiling: float = 100) -> pd.DataFrame:
        """What `anova` returns, for these values of the runs, which lie from 0 to `ceiling`."""
        furthest = max(np.abs(values).max(), ceiling - values.min())
        constant = np.ptp(values) <= ROUNDING * np.abs(values).max()
        values = np.zeros_like(values) if constant else values - values.mean()
        total = values @ values
        full = Fit(self._basis.shape[1], values - self._basis @ (self._basis.T @ values))

        untestable = ""
        if constant:
            untestable = "every run has the same value, so there is no variance to explain"
        elif full.df == 0:
            untestable = "no residual degrees of freedom, so no test: fit fewer terms or add runs"
        elif full.ss <= ROUNDING * total:
            untestable = "the terms fit exactly, so there is no error to test against"
        error = np.nan if untestable else full.ss / full.df
        if not untestable and self._luck_unknown:
            untestable = (
                "these runs are too few to show the luck of training, so no test: add seeds"
            )
        elif not untestable and full.df < FEWEST_ERROR_DF:
            untestable = (
                f"fewer than {FEWEST_ERROR_DF} residual degrees of freedom cannot show the luck of "
                "training, so no test: fit fewer terms or add seeds"
            )

        rows: list[dict[str, Any]] = []
        for term in self._terms:
            df = term.added.shape[1]
            row: dict[str, Any] = {"term": term.name, "df": df, "note": term.note}
            if df:
                ss = np.square(values @ term.added).sum()
                ss = ss if ss > ROUNDING * total else 0.0
                row |= {
                    "ss": ss,
                    "F": ss / df / error,
                    "eta2": ss / total if total else np.nan,
                    "partial_eta2": ss / (ss + error * full.df),
                    "omega2": (ss - df * error) / (total + error),
                }
            if df and not untestable and self._seeded:
                row |= self._test(term, row["F"], full, furthest)
            elif df and not untestable:
                p = special.fdtrc(df, full.df, row["F"])
                row |= {"p": p, "design_effect": 1, "error_df": full.df}
            rows.append(row)
        left = full.ss if full.ss > ROUNDING * total else 0.0
        rows.append({"term": RESIDUAL, "df": full.df, "ss": left, "note": untestable})
        return pd.DataFrame(rows, columns=[*COLUMNS, "omega2", "note", *TEST])

    def _test(self, term: _Term, f: float, fit: Fit, furthest: float) -> dict[str, float]:
        """A term's p if runs may differ in spread and share their seed's luck, and what gave it.

        F is divided by its mean under no effect, the design effect, and has Box's degrees of
        freedom. Each run's squared residual stands for its variance. There is also room for an
        outcome that no run had, `furthest` from those that they had, in one of the term's cells.
        """
        added, df = term.added, term.added.shape[1]
        residuals = fit.residuals / np.sqrt(fit.ss / fit.df)
        free = 1 - np.square(self._basis).sum(axis=1)
        # A run that the terms fit exactly says nothing of its own spread.
        spread = np.where(free > 1e-9, residuals**2 / free.clip(min=1e-9), 1)
        own = (added.T * spread) @ added
        unequal = max(np.trace(own) / df, 1)
        covariance = own + unequal * luck.SHARED * term.shared
        top = np.trace(covariance) ** 2 / np.square(covariance).sum()
        weights = np.square(added).sum(axis=1)
        bottom = fit.df * weights.sum() ** 2 / (len(weights) * (weights @ weights))

        allowed = unequal * (1 + luck.SHARED * np.trace(term.shared) / df)
        seen, seeds_df = luck.between_seeds(added.T * residuals, self._by_seed)
        effect, excess_df = luck.at_least(allowed, seen / df, top * seeds_df)
        bottom = min(bottom, excess_df)

        unseen = furthest * luck.unseen_share(self._witnesses, LADDER)
        critical = effect * stats.f.isf(LADDER, top, bottom)
        critical = np.sqrt(critical + term.shift * unseen**2 / df / (fit.ss / fit.df))
        p = p_values(np.sqrt([f]), Reach(critical, critical)).item()
        return {"p": p, "design_effect": effect, "error_df": bottom}


def _luck_unknown(runs: pd.DataFrame, factors: Sequence[str], untrained: Collection[str]) -> bool:
    """Whether the runs are too few for any interval. Without labels, their levels name them."""
    if "label" not in runs:
        runs = runs.assign(label=runs.groupby(list(factors)).ngroup())
    return luck.Runs(runs, factors, untrained).source == luck.NO_INTERVAL


def p_of_gap(one: pd.Series, other: pd.Series) -> float:
    """The two-sided p value of the hypothesis that two terms have effects of the same size.

    For two-level factors in a balanced design, this is the t test of their effects' magnitudes. For
    a term with more levels, the share that chance adds through its extra degrees of freedom is
    subtracted first.
    """
    first, second = (
        np.sqrt(max(row.df * (row.F - row.design_effect) + row.design_effect, 0))
        for row in (one, other)
    )
    error = np.sqrt(one.design_effect + other.design_effect)
    return 2 * special.stdtr(min(one.error_df, other.error_df), -abs(first - second) / error)


def _aliasing(
    design: Design, term: Term, df: int, terms: Sequence[Term], factors: Sequence[str]
) -> str:
    """A note that says which terms or factors this term is aliased with in the design."""

    def freedom(beside: Sequence[Term]) -> int:
        return design.rank([*beside, term]) - design.rank(beside)

    if single := [factor for factor in term if design.rank([(factor,)]) == 1]:
        return f"not estimable: {' and '.join(single)} at one level only"
    margins: list[Term] = [part for part in combinations(term, len(term) - 1) if part]
    own = freedom(margins)
    if own == 0:
        return "not estimable: too many of its cells have no run"
    if df < own:
        others = [other for other in terms if not set(term) <= set(other)]
        aliases = [other for other in others if freedom([*margins, other]) < own]
        named = _names(aliases) or "the other terms together"
        if df == 0:
            return f"not estimable: aliased with {named}"
        return f"only {df} of its {own} degrees of freedom: the rest are aliased with {named}"
    if len(term) == 1:
        omitted = [
            other
            for other in [*combinations(factors, 1), *combinations(factors, 2)]
            if other not in terms and term[0] not in other
        ]
        if aliases := [other for other in omitted if freedom([other]) == 0]:
            return f"cannot be told from {_names(aliases)}, which is not fitted"
    return ""


def _names(terms: Sequence[Term]) -> str:
    return ", ".join(":".join(term) for term in terms)
