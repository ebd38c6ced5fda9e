"""The best encoding on a test set: its lead, and the seeds needed to confirm that lead."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import stats
from statsmodels.stats.weightstats import CompareMeans

from tabenc.analysis import roles
from tabenc.analysis.intervals import ALPHA, ENOUGH_UNITS, NO_SPREAD, Estimate, difference_of
from tabenc.config.experiment import Experiment
from tabenc.scoring.scored_study import ScoredStudy

POWER = 0.8
POOLED = 5  # this many of the best encodings are pooled to estimate the variance between seeds
MOST_SEEDS = 1000
COLUMNS = [
    *("label", "lead", "lead_low", "lead_high", "next_best", "gap", "gap_low", "gap_high"),
    *("seeds", "sure", "alike", "too_few_examples", "more_seeds", "for_a_gap_of"),
]


def leader(
    scored: ScoredStudy, experiment: str, test_set: str, ranking: pd.DataFrame
) -> pd.DataFrame:
    """One row that compares the best of `ranking` with the shortcut and with the next encoding."""
    settings = scored.study.experiments[experiment]
    sets = [scored.outcomes(experiment, part) for part in roles.parts(settings, test_set)]
    rivals = ranking.drop_duplicates("encoding")  # each with its best swept settings
    labels = (rivals if len(rivals) > 1 else ranking)["label"].head(POOLED).tolist()
    verdicts = [[one["correct"][one["label"] == label] for one in sets] for label in labels]
    means = [[correct.mean(axis=0) for correct in own] for own in verdicts]
    graded = sets[0]["correct"].dtype.kind == "f"
    lead = difference_of(means[0], [one["shortcut"] for one in sets], graded)
    row: dict[str, Any] = dict(zip(COLUMNS, (labels[0], *lead[:3]), strict=False))
    if len(labels) > 1:
        by_seed = [100 * np.mean([x.mean(axis=1) for x in own], axis=0) for own in verdicts]
        fixed = is_untrained(settings)
        over_examples = difference_of(means[0], means[1], graded=True)
        row |= {"next_best": labels[1]}
        row |= gap(over_examples, by_seed, scored.study.analysis.margin, fixed)
    return pd.DataFrame([row], columns=COLUMNS)


def is_untrained(experiment: Experiment) -> bool:
    return all(experiment.at(variant).zero_shot for variant in experiment.variants)


def gap(
    over_examples: Estimate, by_seed: list[np.ndarray], margin: float, fixed: bool = False
) -> dict[str, Any]:
    """The gap between the first two of these encodings, each given as its seeds' accuracies.

    `fixed` models were not trained, so their seeds could not differ.
    """
    first, second = by_seed[:2]
    value, low, high = over_examples[:3]
    seeds, examples_half_width = min(len(first), len(second)), value - low
    if seeds >= ENOUGH_UNITS:
        below, above = np.hypot(
            [examples_half_width, high - value], _welch_half_width(first, second)
        )
        low, high = max(value - below, -100), min(value + above, 100)
    enough, sought = fixed or seeds >= ENOUGH_UNITS, max(value, margin)
    found: dict[str, Any] = {"gap": value, "gap_low": low, "gap_high": high, "seeds": seeds}
    found |= {"sure": enough and low > 0, "alike": enough and -margin < low <= 0 and high < margin}
    found["too_few_examples"] = too_few = examples_half_width >= sought
    if found["sure"] or found["alike"] or fixed:
        return found
    if seeds == 1:  # one seed shows no variance between runs, so this is only a lower bound
        return found | {"more_seeds": ENOUGH_UNITS - 1}
    variances = [own.var(ddof=1) for own in by_seed if len(own) > 1]
    spread = np.sqrt(max(2 * np.mean(variances), sum(variances[:2])))  # of a seed's difference
    needed = seeds_needed(sought, spread, 0 if too_few else examples_half_width)
    return found | {"more_seeds": max(needed - seeds, 1), "for_a_gap_of": sought}


def seeds_needed(difference: float, spread: float, examples_half_width: float = 0) -> int:
    """The number of seeds that detects this difference with 80% power, on the same examples."""
    counts = np.arange(ENOUGH_UNITS, MOST_SEEDS + 1)
    luck = stats.t(2 * (counts - 1), scale=max(spread, NO_SPREAD) / np.sqrt(counts))
    enough = difference - luck.ppf(POWER) >= np.hypot(examples_half_width, luck.isf(ALPHA / 2))
    return int(counts[enough.argmax()]) if enough.any() else MOST_SEEDS


def _welch_half_width(first: np.ndarray, second: np.ndarray) -> float:
    """Half the width of Welch's interval for the difference between two means."""
    if max(np.ptp(first), np.ptp(second)) <= NO_SPREAD:
        return 0.0
    low, high = CompareMeans.from_data(first, second).tconfint_diff(ALPHA, usevar="unequal")
    return float(high - low) / 2
