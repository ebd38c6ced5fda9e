"""The best encoding on a test set: its lead, and the seeds needed to confirm that lead."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from tabenc.analysis import accuracy, luck
from tabenc.analysis.comparisons import Comparisons
from tabenc.analysis.intervals import ALPHA

POWER = 0.8
MOST_SEEDS = 1000
COLUMNS = [
    *("label", "lead", "lead_low", "lead_high", "next_best", "gap", "gap_low", "gap_high"),
    *("seeds", "sure", "alike", "too_few_examples", "more_seeds", "for_a_gap_of"),
    *("value", "low", "high", "luck_known", "tied_with", "enough_seeds", "diverged"),
]


def leader(
    compared: Comparisons, ranking: pd.DataFrame, margin: float, diverged: Collection[str] = ()
) -> pd.DataFrame:
    """One row that compares the best of `ranking` with the shortcut and with the other encodings.

    It is picked by the same scores, so the intervals of its accuracy and its lead are widened to
    hold for all labels at once. `diverged` has the labels of which a run diverged.
    """
    runs = compared.runs
    places = pd.Index(runs.labels).get_indexer(ranking["label"])
    best, jointly = places[0], ALPHA / len(places)
    own = accuracy.of_compared(compared, jointly)
    row: dict[str, Any] = {name: column[best] for name, column in own.items()}
    row |= {"label": runs.labels[best], "seeds": runs.seeds[best], "sure": False, "alike": False}
    lead = compared.over_shortcut(jointly).around(compared.lead, -100, 100)
    row |= {
        "lead": lead["value"][best],
        "lead_low": lead["low"][best],
        "lead_high": lead["high"][best],
    }
    if (fall := row["low"] - _low_if_only_lucky(compared, best, jointly)) > 0:
        row["low"] -= fall
        row["lead_low"] = max(row["lead_low"] - fall, -100)
    row["diverged"] = row["label"] in diverged
    # Its own encoding under other swept settings is a rival only if there is no other encoding.
    others = (ranking["encoding"] != ranking["encoding"].iloc[0]).to_numpy()
    if len(rivals := places[others] if others.any() else places[1:]):
        row |= _against(compared, best, rivals, margin, row["diverged"])
    row["luck_known"] = runs.source != luck.NO_INTERVAL
    if not row["luck_known"]:
        row["enough_seeds"] = luck.enough_seeds(len(np.unique(runs.codes[runs.trained])))
    if "enough_seeds" in row:
        row["more_seeds"] = max(row["enough_seeds"] - row["seeds"], 1)
    return pd.DataFrame([row], columns=COLUMNS)


def _low_if_only_lucky(compared: Comparisons, best: int, alpha: float) -> float:
    """The lower limit of the mean of all trained runs, if the best label may be just one of them.

    It is NaN if the runs of the labels that are not clearly above that mean seldom score so high.
    """
    runs = compared.runs
    if runs.source != luck.SEEDS:
        return np.nan
    everyone = runs.trained[None] / runs.trained.sum()
    mean = (everyone @ compared.percent).item()
    ordinary = compared.values - compared.luck.of_means(runs.means, alpha).below <= mean
    if compared.luck.by_chance(mean, ordinary)[best] <= alpha / 2:
        return np.nan
    return max(mean - compared.luck.of_means(everyone).below.item(), 0)


def _against(
    compared: Comparisons, best: int, rivals: np.ndarray, margin: float, diverged: bool
) -> dict[str, Any]:
    """The columns that set a label against its rivals, which come best first.

    A two-sided interval allows for the choice of the leader, if it must clear every rival. To rule
    out only some of them is to pick among all pairs, so those intervals hold for all pairs at once.
    """
    runs, ours = compared.runs, np.full_like(rivals, best)
    gaps, labels = compared.between(ours, rivals), len(runs.labels)
    value, low, high = (column[0] for column in gaps.values())
    sure = bool((gaps["low"] > 0).all())
    apart = compared.between(ours, rivals, ALPHA / special.comb(labels, 2))["low"] > 0
    found: dict[str, Any] = {
        "next_best": runs.labels[rivals[0]],
        "gap": value,
        "gap_low": low,
        "gap_high": high,
        "seeds": runs.seeds[[best, rivals[0]]].min(),
        "sure": sure,
        "alike": bool(-margin < low <= 0 and high < margin),
        "tied_with": 0 if sure else int((~apart).sum()),
    }
    # The seeds are counted for the rival that the leader is furthest from clearing.
    hardest = int(np.argmin(np.nan_to_num(gaps["low"])))
    sought = max(gaps["value"][hardest], margin)
    examples = compared.over_examples(ours, rivals).below[hardest]
    found["too_few_examples"] = too_few = examples >= sought
    if diverged:  # its mean is of its luckier runs alone, and more seeds would not mend that
        return found | {"sure": False, "alike": False, "tied_with": len(rivals)}
    if sure or found["alike"] or runs.source in (luck.NO_INTERVAL, luck.EXAMPLES):
        return found
    needed = seeds_needed(compared, [best, rivals[hardest]], sought, 0 if too_few else examples)
    return found | {"enough_seeds": max(needed, found["seeds"] + 1), "for_a_gap_of": sought}


def seeds_needed(compared: Comparisons, two: list[int], gap: float, examples: float = 0) -> int:
    """The seeds for each label that show this gap between two of them with 80% power.

    `examples` is the reach of the gap's interval over the examples, which seeds do not shrink.
    """
    runs, seeds = compared.runs, np.arange(2, MOST_SEEDS + 1)
    shares, trained = compared.values[two] / 100, runs.means[two] @ runs.trained
    noise = compared.luck.dispersion_of(runs.means[two]) / seeds[:, None]
    labels = len(np.unique(runs.codes[runs.trained]))
    witnesses = luck.witnesses(labels * seeds[:, None], labels)
    below, above = luck.reach_of(shares, noise, witnesses, trained=trained)
    error = 100 * np.sqrt(noise @ (shares * (1 - shares)).clip(min=0))
    reach = np.sqrt(below[:, 0] ** 2 + above[:, 1] ** 2 + examples**2)
    enough = gap - special.ndtri(POWER) * error >= reach
    return int(seeds[enough.argmax()]) if enough.any() else MOST_SEEDS
