"""Accuracy on parts of a test set: for each of a few labels, and for shorter and longer answers."""

import numpy as np
import pandas as pd

from tabenc.analysis.accuracy import ESTIMATE, of_compared
from tabenc.analysis.comparisons import Comparisons
from tabenc.scoring.scored_study import MODEL, stack

LEAD = ["lead", "lead_low", "lead_high", "beats_shortcut"]
ANSWER_LABELS = ["answer", *ESTIMATE]
ANSWER_LENGTHS = ["part", "longest_in_training", *ESTIMATE, "shortcut", "shortcut_rule", *LEAD]
NO_LONGER, LONGER = "no longer", "longer"  # than any answer in training


def on_part(compared: Comparisons, members: np.ndarray) -> pd.DataFrame:
    """ESTIMATE for each encoding, on these examples of a test set."""
    runs, n = compared.runs, int(members.sum())
    models = runs.table[MODEL].drop_duplicates("label", ignore_index=True)
    return models.assign(seeds=runs.seeds, **of_compared(compared.on(members)), n=n)


def answer_labels(compared: Comparisons) -> pd.DataFrame:
    """The accuracy for each right answer, most frequent first. Empty unless they are few."""
    answers = compared.sets[0].get("answer", np.array([], str))
    frames = [
        on_part(compared, answers == answer).assign(answer=answer)
        for answer in pd.Series(answers).value_counts().index
    ]
    return stack(frames).reindex(columns=ANSWER_LABELS)


def answer_lengths(compared: Comparisons) -> pd.DataFrame:
    """The accuracy on answers no longer than any in training, and on longer ones.

    It is empty unless the set has larger tables than training, and a part with no example is left
    out.
    """
    (outcomes,), frames = compared.sets, []
    longer = outcomes.get("longer", np.array([], bool))
    for part, members in {NO_LONGER: ~longer, LONGER: longer}.items():
        if not members.any():
            continue
        shortcut = outcomes["part_shortcut"][members]
        leads = compared.on(members).beside(shortcut).leads()
        found = on_part(compared, members).assign(
            part=part,
            longest_in_training=int(outcomes["longest_in_training"]),
            shortcut=100 * shortcut.mean(),
            shortcut_rule=outcomes["part_rule"][members][0],
        )
        frames.append(found.join(leads.rename(columns={"learnt": "beats_shortcut"}), on="label"))
    return stack(frames).reindex(columns=ANSWER_LENGTHS)
