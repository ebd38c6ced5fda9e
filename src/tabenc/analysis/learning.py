"""Which encodings have learnt the task: those that clearly beat the best shortcut."""

import numpy as np
import pandas as pd
from scipy import stats

from tabenc.analysis.intervals import ALPHA

COLUMNS = ["lead", "lead_low", "lead_high"]


def paired_lead(share_right: np.ndarray, rule_right: np.ndarray) -> tuple[float, float, float]:
    """A model's lead over a rule on the same examples, in points, and its 95% interval.

    `share_right` is the share of the model's seeds that get each example right. The interval is
    that of Bonett and Price (2012): Wald's, after one win and one loss are added.
    """
    wins, losses = share_right[~rule_right].sum(), (1 - share_right[rule_right]).sum()
    n = len(rule_right) + 2
    centre = (wins - losses) / n
    reach = stats.norm.isf(ALPHA / 2) * np.sqrt(((wins + losses + 2) / n - centre**2) / n)
    lead = (wins - losses) / len(rule_right)
    low, high = np.clip([min(centre - reach, lead), max(centre + reach, lead)], -1, 1)
    return 100 * lead, 100 * low, 100 * high


def leads(outcomes: dict[str, np.ndarray]) -> pd.DataFrame:
    """Each label's lead over the best rule on one test set."""
    correct, labels = outcomes["correct"], outcomes["label"]
    rows = {
        label: paired_lead(correct[labels == label].mean(axis=0), outcomes["shortcut"])
        for label in dict.fromkeys(labels.tolist())
    }
    return pd.DataFrame.from_dict(rows, "index", columns=COLUMNS)
