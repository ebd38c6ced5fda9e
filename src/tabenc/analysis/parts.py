"""Accuracy on parts of a test set: for each of a few labels, and for shorter and longer answers."""

import numpy as np
import pandas as pd

from tabenc.analysis.accuracy import ESTIMATE, estimates
from tabenc.scoring.scored_study import ScoredStudy, stack, where

ANSWER_LABELS = ["answer", *ESTIMATE]
ANSWER_LENGTHS = ["part", "longest_in_training", *ESTIMATE, "shortcut", "shortcut_rule"]
NO_LONGER, LONGER = "no longer", "longer"  # than any answer in training


def on_part(
    scored: ScoredStudy,
    experiment: str,
    test_set: str,
    outcomes: dict[str, np.ndarray],
    members: np.ndarray,
) -> pd.DataFrame:
    """Each encoding's accuracy on these examples by the first metric, with its interval."""
    metric = scored.metric(experiment)
    runs = where(scored.scores, experiment=experiment, test_set=test_set, metric=metric)
    part = pd.DataFrame({"label": outcomes["label"], "seed": outcomes["seed"]})
    part["on_part"] = 100 * outcomes["correct"][:, members].mean(axis=1)
    runs = runs.merge(part, on=["label", "seed"], validate="one_to_one")
    runs = runs.assign(accuracy=runs["on_part"], n=members.sum())
    return estimates(runs, [test_set], scored.factors(experiment), "accuracy")


def answer_labels(
    scored: ScoredStudy, experiment: str, test_set: str, outcomes: dict[str, np.ndarray]
) -> pd.DataFrame:
    """The accuracy for each right answer, most frequent first. Empty unless they are few."""
    answers = outcomes.get("answer", np.array([], str))
    frames = [
        on_part(scored, experiment, test_set, outcomes, answers == answer).assign(answer=answer)
        for answer in pd.Series(answers).value_counts().index
    ]
    return stack(frames).reindex(columns=ANSWER_LABELS)


def answer_lengths(
    scored: ScoredStudy, experiment: str, test_set: str, outcomes: dict[str, np.ndarray]
) -> pd.DataFrame:
    """The accuracy on answers no longer than any in training, and on longer ones.

    It is empty unless the set has larger tables than training, and a part with no example is left
    out.
    """
    longer, frames = outcomes.get("longer", np.array([], bool)), []
    for part, members in {NO_LONGER: ~longer, LONGER: longer}.items():
        if members.any():
            found = on_part(scored, experiment, test_set, outcomes, members)
            found["part"] = part
            found["longest_in_training"] = int(outcomes["longest_in_training"])
            found["shortcut"] = 100 * outcomes["part_shortcut"][members].mean()
            found["shortcut_rule"] = outcomes["part_rule"][members][0]
            frames.append(found)
    return stack(frames).reindex(columns=ANSWER_LENGTHS)
