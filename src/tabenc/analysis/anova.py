"""ANOVA with Type II sums of squares, by comparing nested fits."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from tabenc.analysis.linear import Design
from tabenc.config.analysis import Term

COLUMNS = ["term", "df", "ss", "F", "p", "eta2", "partial_eta2"]
RESIDUAL = "Residual"
ROUNDING = 1e-12  # a smaller share of the total sum of squares is taken for rounding error


def anova(
    runs: pd.DataFrame, response: str, terms: Sequence[Term], factors: Sequence[str]
) -> pd.DataFrame:
    """One row for each term, then the residual: COLUMNS, `omega2` and `note`.

    What cannot be estimated is NaN, and `note` says why. The factors that are not among the terms
    are used only to name aliases.
    """
    design = Design(runs[list(factors)])
    values = runs[response].to_numpy(float)
    constant = np.ptp(values) <= ROUNDING * np.abs(values).max()
    values = np.zeros_like(values) if constant else values
    total, full = design.fit([], values).ss, design.fit(terms, values)

    untestable = ""
    if constant:
        untestable = "every run has the same value, so there is no variance to explain"
    elif full.df == 0:
        untestable = "no residual degrees of freedom, so no test: fit fewer terms or add runs"
    elif full.ss <= ROUNDING * total:
        untestable = "the terms fit exactly, so there is no error to test against"
    error = np.nan if untestable else full.ss / full.df

    rows: list[dict[str, Any]] = []
    for term in terms:
        others = [other for other in terms if not set(term) <= set(other)]
        reduced, fuller = design.fit(others, values), design.fit([*others, term], values)
        # Ranks, not column counts: M4-M6 exist only with T2, so T x M has empty cells.
        df = fuller.rank - reduced.rank
        row = {"term": ":".join(term), "df": df}
        row["note"] = _aliasing(design, term, df, terms, factors)
        if df:
            ss = reduced.ss - fuller.ss
            ss = ss if ss > ROUNDING * total else 0.0
            row |= {
                "ss": ss,
                "F": ss / df / error,
                "p": special.fdtrc(df, full.df, ss / df / error),
                "eta2": ss / total if total else np.nan,
                "partial_eta2": ss / (ss + error * full.df),
                "omega2": (ss - df * error) / (total + error),
            }
        rows.append(row)
    left = full.ss if full.ss > ROUNDING * total else 0.0
    rows.append({"term": RESIDUAL, "df": full.df, "ss": left, "note": untestable})
    return pd.DataFrame(rows, columns=[*COLUMNS, "omega2", "note"])


def p_of_gap(one: pd.Series, other: pd.Series, residual_df: int) -> float:
    """The two-sided p value of the hypothesis that two terms have effects of the same size.

    For two-level factors in a balanced design, this is the t test of their effects' magnitudes. For
    a term with more levels, the share that chance adds through its extra degrees of freedom is
    subtracted first.
    """
    first, second = (np.sqrt(max(row.df * (row.F - 1) + 1, 0)) for row in (one, other))
    return 2 * special.stdtr(residual_df, -abs(first - second) / np.sqrt(2))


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
