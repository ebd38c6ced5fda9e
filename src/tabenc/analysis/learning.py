"""Which encodings have learnt the task: those that clearly beat the best shortcut."""

import numpy as np
import pandas as pd

from tabenc.analysis.intervals import difference_of

COLUMNS = ["lead", "lead_low", "lead_high"]


def paired_lead(share_right: np.ndarray, rule_right: np.ndarray) -> tuple[float, float, float]:
    """A model's lead over a rule on the same examples, in points, and its 95% interval.

    `share_right` is the share of the model's seeds that get each example right.
    """
    return difference_of([share_right], [rule_right])[:3]


def leads(outcomes: dict[str, np.ndarray]) -> pd.DataFrame:
    """Each label's lead over the best rule on one test set."""
    correct, labels = outcomes["correct"], outcomes["label"]
    rows = {
        label: paired_lead(correct[labels == label].mean(axis=0), outcomes["shortcut"])
        for label in dict.fromkeys(labels.tolist())
    }
    return pd.DataFrame.from_dict(rows, "index", columns=COLUMNS)
