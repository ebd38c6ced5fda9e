"""Whether an effect is one of speed or of final accuracy. docs/speed.md gives the rules."""

import numpy as np
import pandas as pd

from tabenc.analysis.intervals import ALPHA
from tabenc.analysis.speed import weights
from tabenc.scoring.improving import AT_CEILING
from tabenc.scoring.scored_study import DIVERGED, FINISHED, MISSING, ScoredStudy, where

# What can be said of a contrast's first level beside its second.
SOONER, LATER, HIGHER, LOWER = "sooner", "later", "higher", "lower"
SAME, CANNOT_TELL = "same", "cannot tell"
# The kinds of effect.
BOTH, FINAL_ACCURACY, NEITHER = "both", "final accuracy", "neither"
SPEED_ALONE, SPEED_AT_LEAST, SPEED_AT_MOST = "speed alone", "speed at least", "speed at most"
SAME_SPEED = 1.1  # a ratio of steps between this and its inverse counts as no difference

NAMES = ["factor", "contrast", "first", "second"]
OF_ACCURACY = ["value", "low", "high", "p_holm"]
OF_SPEED = {"value": "ratio", "low": "ratio_low", "high": "ratio_high", "p_holm": "ratio_p_holm"}
EVIDENCE = ["final_low", "final_high", "first_converged", "second_converged"]
COLUMNS = [
    *(*NAMES, "kind", "speed", "final_accuracy"),
    *(*OF_ACCURACY, *EVIDENCE, *OF_SPEED.values(), "threshold_by_shortcut"),
]


def effect_kinds(
    scored: ScoredStudy,
    experiment: str,
    scores: pd.DataFrame,
    accuracy: pd.DataFrame,
    speed: pd.DataFrame,
) -> pd.DataFrame:
    """The kind of each planned contrast on each test set. An untrained experiment has none.

    `scores` and the contrasts of `accuracy` and of `speed` are the experiment's, on every test set.
    """
    runs, analysis = where(scored.runs, experiment=experiment), scored.study.analysis
    accuracy = accuracy.dropna(subset=["first", "value"])
    if accuracy.empty or not runs["steps_taken"].any():
        return pd.DataFrame(columns=["test_set", *COLUMNS])
    scores = where(scores, metric=scored.metric(experiment))
    by_set = scores.pivot(index=["label", "seed"], columns="test_set", values="accuracy")
    bounded = final_bounds(runs, scored.factors(experiment), by_set, accuracy)
    kinds = classify(bounded, speed, analysis.margin)
    kinds["threshold_by_shortcut"] = scored.validation_shortcut(experiment) >= analysis.threshold
    return kinds[["test_set", *COLUMNS]]


def final_bounds(
    runs: pd.DataFrame, factors: list[str], by_set: pd.DataFrame, accuracy: pd.DataFrame
) -> pd.DataFrame:
    """The contrasts of `accuracy`, with each interval widened by all that more training could do.

    Comparing only the converged runs would compare a weak level's luckiest runs. Instead, every
    other run may yet score 100, and a pair with a diverged run may differ by any amount.
    `by_set` has each finished run's accuracy, by label and seed, with a column for each test set.
    """
    ended, finished = runs[runs["status"] != MISSING], where(runs, status=FINISHED)
    converged = finished["convergence"].eq(AT_CEILING).to_numpy()
    scores = by_set.reindex(pd.MultiIndex.from_frame(finished[["label", "seed"]]))
    room = (100 - scores[accuracy["test_set"]].to_numpy().T) * ~converged
    sides = weights(finished, factors, accuracy)
    first_room, second_room = (sides * room[:, None]).sum(axis=2).T
    first_converged, second_converged = (100 * sides @ converged).T
    diverged = weights(ended, factors, accuracy) @ ended["status"].eq(DIVERGED).to_numpy()
    lost = diverged.sum(axis=1).clip(max=1)
    return accuracy.assign(
        final_low=np.maximum((1 - lost) * (accuracy["low"] - second_room) - 100 * lost, -100),
        final_high=np.minimum((1 - lost) * (accuracy["high"] + first_room) + 100 * lost, 100),
        first_converged=first_converged,
        second_converged=second_converged,
    )


def classify(bounded: pd.DataFrame, speed: pd.DataFrame, margin: float) -> pd.DataFrame:
    """The contrasts of `final_bounds`, with what they and those of `speed` show."""
    speed = speed.assign(speed=_of_speed(speed))[["contrast", "speed", *OF_SPEED]]
    kinds = bounded.merge(speed.rename(columns=OF_SPEED), "left", "contrast")
    kinds["speed"] = kinds["speed"].fillna(CANNOT_TELL)

    significant, low, high = kinds["p_holm"] <= ALPHA, kinds["final_low"], kinds["final_high"]
    higher, lower = significant & (low > margin), significant & (high < -margin)
    same = (low >= -margin) & (high <= margin)
    kinds["final_accuracy"] = np.select([higher, lower, same], [HIGHER, LOWER, SAME], CANNOT_TELL)

    in_speed = kinds["speed"].isin([SOONER, LATER])
    first_that_holds = {
        BOTH: (higher | lower) & in_speed,
        FINAL_ACCURACY: higher | lower,
        SPEED_ALONE: same & in_speed,
        SPEED_AT_LEAST: in_speed,
        NEITHER: same & (kinds["speed"] == SAME),
        SPEED_AT_MOST: same,
    }
    kinds["kind"] = np.select(list(first_that_holds.values()), list(first_that_holds), CANNOT_TELL)
    return kinds


def _of_speed(speed: pd.DataFrame) -> np.ndarray:
    significant = speed["p_holm"] <= ALPHA
    # Runs that never get there all count alike, however their speeds differ.
    most_reach = speed[["first_reached", "second_reached"]].min(axis=1) > 50
    same = most_reach & (speed["low"] >= 1 / SAME_SPEED) & (speed["high"] <= SAME_SPEED)
    sooner, later = significant & (speed["value"] < 1), significant & (speed["value"] > 1)
    return np.select([same, sooner, later], [SAME, SOONER, LATER], CANNOT_TELL)
