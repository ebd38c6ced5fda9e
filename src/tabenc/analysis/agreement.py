"""Whether the structure set and WikiSQL agree on which encodings are good."""

import numpy as np
import pandas as pd
from scipy import special

from tabenc.analysis.intervals import ALPHA, z_of
from tabenc.encoding.grid import FACTORS

COLUMNS = ["factor", "level", "encodings", "structure", "wikisql"]
CORRELATION = ["over", "n", "value", "low", "high"]
ENOUGH_ENCODINGS = 4


def agreement(structure: pd.DataFrame, wikisql: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each level's mean accuracy over the encodings that both have; and Pearson's r.

    The levels share their runs, so only r over encodings gets an interval.
    An encoding's variants count as one, by their mean, since two experiments' sweeps may differ.
    """
    both = structure.groupby("encoding")[list(FACTORS)].first()
    both["structure"] = structure.groupby("encoding")["value"].mean()
    both["wikisql"] = wikisql.groupby("encoding")["value"].mean()
    both = both.dropna()
    if len(both) < ENOUGH_ENCODINGS or both[["structure", "wikisql"]].std().min() < 1e-9:
        return pd.DataFrame(columns=COLUMNS), pd.DataFrame(columns=CORRELATION)
    rows = [
        (factor, level, len(group), group["structure"].mean(), group["wikisql"].mean())
        for factor in FACTORS
        if both[factor].nunique() > 1
        for level, group in both.groupby(factor)
    ]
    levels = pd.DataFrame(rows, columns=COLUMNS)
    r = both["structure"].corr(both["wikisql"])
    low, high = _limits(both["structure"].to_numpy(), both["wikisql"].to_numpy())
    # Luck and the choice of examples pull r towards 0, so the outer limit is Spearman's correction.
    shrunk = np.sqrt(_reliability(structure, both.index) * _reliability(wikisql, both.index))
    low, high = np.clip([np.minimum(low, low / shrunk), np.maximum(high, high / shrunk)], -1, 1)
    correlations = [
        ("levels", len(levels), levels["structure"].corr(levels["wikisql"]), np.nan, np.nan),
        ("encodings", len(both), r, low, high),
    ]
    return levels, pd.DataFrame(correlations, columns=CORRELATION)


def _limits(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Fisher's interval for r, with the jackknife's standard error if that is larger.

    Fisher's own assumes normal scores, and those of encodings often lie in clusters.
    """

    def transformed(kept: np.ndarray) -> float:
        if min(np.ptp(x[kept]), np.ptp(y[kept])) < 1e-9:
            return 0.0
        return np.arctanh(np.clip(np.corrcoef(x[kept], y[kept])[0, 1], -1 + 1e-12, 1 - 1e-12))

    n = len(x)
    jackknife = np.sqrt((n - 1) * np.var([transformed(kept) for kept in ~np.eye(n, dtype=bool)]))
    reach = max(z_of(ALPHA) / np.sqrt(n - 3), -special.stdtrit(n - 1, ALPHA / 2) * jackknife)
    return np.tanh(transformed(np.ones(n, bool)) + np.array([-reach, reach]))


def _reliability(accuracies: pd.DataFrame, encodings: pd.Index) -> float:
    """The share of the variance between these encodings that is not error; NaN if unknown."""
    rows = accuracies[accuracies["encoding"].isin(encodings)]
    error = np.square((rows["high"] - rows["low"]).to_numpy(float) / 2 / z_of(ALPHA)).mean()
    return np.maximum(1 - error / rows.groupby("encoding")["value"].mean().var(), 1e-9)
