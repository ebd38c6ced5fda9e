"""Whether an ANOVA's residuals are what its p values assume."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import special, stats
from statsmodels.stats.diagnostic import het_breuschpagan

from tabenc.analysis.linear import Design, Fit
from tabenc.config.analysis import Term

COLUMNS = ["runs", "residual_sd", "normal_p", "equal_spread_p", "lack_of_fit_p", "seed_p"]


def diagnose(
    runs: pd.DataFrame, response: str, terms: Sequence[Term], factors: Sequence[str]
) -> tuple[dict[str, Any], pd.DataFrame] | None:
    """The checks, and each run's residual. None if the fit leaves nothing to check."""
    design, values = Design(runs[[*factors, "seed"]]), runs[response].to_numpy(float)
    fit = design.fit(terms, values)
    if fit.df < 3 or fit.ss <= 1e-12 * (values @ values):
        return None
    fitted = values - fit.residuals
    # Fitting each encoding's mean leaves only what differs between its seeds.
    cells = runs.groupby(list(factors))[response]
    within = Fit(cells.ngroups, values - cells.transform("mean").to_numpy())
    seeded: list[Term] = [("seed",), *((*term, "seed") for term in terms if len(term) == 1)]
    checks = {
        "runs": len(runs),
        "residual_sd": np.sqrt(fit.ss / fit.df),
        "normal_p": stats.shapiro(fit.residuals[:5000]).pvalue,
        "equal_spread_p": _breusch_pagan(fitted, fit.residuals),
        "lack_of_fit_p": _f_test(fit, within),
        "seed_p": _f_test(fit, design.fit([*terms, *seeded], values)),
    }
    residuals = runs[["label", "M", "seed"]].assign(fitted=fitted, residual=fit.residuals)
    order = residuals["residual"].rank(method="first")
    residuals["normal_quantile"] = special.ndtri((order - 0.375) / (len(runs) + 0.25))
    return checks, residuals


def _f_test(reduced: Fit, full: Fit) -> float:
    df = full.rank - reduced.rank
    if df <= 0 or full.df == 0 or full.ss <= 1e-12 * reduced.ss:
        return np.nan
    return special.fdtrc(df, full.df, max(reduced.ss - full.ss, 0) / df / (full.ss / full.df))


def _breusch_pagan(fitted: np.ndarray, residuals: np.ndarray) -> float:
    """The p of Koenker's test of whether the squared residuals follow the fitted values."""
    if min(np.ptp(fitted), np.ptp(residuals**2)) < 1e-9:
        return np.nan
    return het_breuschpagan(residuals, np.vander(fitted, 2), robust=True)[1]
