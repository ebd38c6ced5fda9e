"""How often each encoding makes each kind of mistake."""

import numpy as np
import pandas as pd

from tabenc.scoring.scored_study import MODEL

COLUMNS = [*MODEL, "seeds", "n", "mistake", "count", "percent"]


def mistakes(outcomes: dict[str, np.ndarray], ranking: pd.DataFrame) -> pd.DataFrame:
    """A row for each encoding of `ranking` and each kind, over all the answers of its seeds."""
    kinds, rows = outcomes["kinds"].tolist(), []
    for model in ranking[MODEL].itertuples(index=False):
        own = outcomes["mistake"][outcomes["label"] == model.label]
        counts = np.bincount(own.ravel(), minlength=len(kinds))
        rows += [
            (*model, *own.shape, kind, count, 100 * count / own.size)
            for kind, count in zip(kinds, counts.tolist(), strict=True)
            if kind
        ]
    return pd.DataFrame(rows, columns=COLUMNS)
