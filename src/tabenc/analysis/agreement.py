"""Whether the structure set and WikiSQL agree on which encodings are good."""

import numpy as np
import pandas as pd
import pingouin

from tabenc.analysis.intervals import ALPHA
from tabenc.encoding.grid import FACTORS

COLUMNS = ["factor", "level", "encodings", "structure", "wikisql"]
CORRELATION = ["over", "n", "value", "low", "high"]
ENOUGH_ENCODINGS = 4


def agreement(structure: pd.DataFrame, wikisql: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each level's mean accuracy over the encodings that both have; and Pearson's r.

    The levels share their runs, so only r over encodings gets an interval (Fisher's).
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
    low, high = pingouin.compute_esci(
        np.clip(r, -1 + 1e-12, 1 - 1e-12), len(both), eftype="r", confidence=1 - ALPHA, decimals=12
    )
    correlations = [
        ("levels", len(levels), levels["structure"].corr(levels["wikisql"]), np.nan, np.nan),
        ("encodings", len(both), r, low, high),
    ]
    return levels, pd.DataFrame(correlations, columns=CORRELATION)
