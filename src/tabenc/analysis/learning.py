"""Which encodings have learnt the task: those that clearly beat the best shortcut."""

import numpy as np
import pandas as pd

from tabenc.analysis.intervals import difference_of

COLUMNS = ["lead", "lead_low", "lead_high"]


def leads(outcomes: dict[str, np.ndarray]) -> pd.DataFrame:
    """Each label's lead over the best rule on one test set, with its 95% interval."""
    correct, labels = outcomes["correct"], outcomes["label"]
    graded = correct.dtype.kind == "f"
    rows = {
        label: difference_of(
            [correct[labels == label].mean(axis=0)], [outcomes["shortcut"]], graded
        )[:3]
        for label in dict.fromkeys(labels.tolist())
    }
    return pd.DataFrame.from_dict(rows, "index", columns=COLUMNS)
