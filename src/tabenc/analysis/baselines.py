"""Other systems' accuracies, and each encoding's paired difference from them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from tabenc.analysis.clusters import DesignEffects
from tabenc.analysis.comparisons import Comparisons
from tabenc.analysis.intervals import of_accuracies
from tabenc.scoring.scored_study import stack

COLUMNS = ["baseline", "value", "low", "high", "label", "lead", "lead_low", "lead_high"]


def of_one_system(verdicts: Sequence[float], tables: np.ndarray | None) -> dict[str, float]:
    """The `value`, `low` and `high` of one file of predictions, over examples alone."""
    correct = np.array([verdicts], float)
    percent, effect = 100 * correct.mean(axis=1), DesignEffects(correct, tables).of_means()
    reach = of_accuracies(percent, len(verdicts) / effect)
    return {name: column.item() for name, column in reach.around(percent, 0, 100).items()}


def baselines(compared: Comparisons) -> pd.DataFrame:
    """COLUMNS for each other system and each label. `lead` is the label's over that system."""
    (outcomes,), frames = compared.sets, []
    for number, name in enumerate(outcomes.get("baseline", ())):
        verdicts = outcomes["baseline_correct"][number]
        beside = compared.beside(verdicts)
        leads = beside.over_shortcut().around(beside.lead, -100, 100).values()
        frame = pd.DataFrame(dict(zip(COLUMNS[4:], [compared.runs.labels, *leads], strict=True)))
        frames.append(frame.assign(baseline=name, **of_one_system(verdicts, outcomes.get("table"))))
    return stack(frames).reindex(columns=COLUMNS)
