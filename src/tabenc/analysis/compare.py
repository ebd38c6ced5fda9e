"""Two studies side by side, on the runs that they share."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from tabenc.analysis import luck
from tabenc.analysis.comparisons import Comparisons, Scores
from tabenc.analysis.intervals import LADDER, Estimate, Reach, of_accuracies
from tabenc.analysis.results import StudyResults
from tabenc.config.experiment import RunId
from tabenc.config.folder import Folder
from tabenc.core.errors import TabencError
from tabenc.core.files import sha256
from tabenc.core.table import Example
from tabenc.data.examples import read_examples
from tabenc.encoding.grid import FACTORS
from tabenc.scoring.scored_study import read_frame, where

log = logging.getLogger(__name__)

PLACE = ["experiment", "test_set", "metric"]
RUN = ["encoding", "variant", "seed"]
SIDES = ("_first", "_second")
Sides = list[tuple[StudyResults, str]]  # each study, with its name for an experiment


class SideBySide(NamedTuple):
    runs: pd.DataFrame
    means: dict[tuple[str, ...], Estimate]  # the mean difference for each value of PLACE


def side_by_side(first: Path, second: Path) -> SideBySide:
    """A row for each run, test set and metric that both studies have, and the mean differences.

    `difference` is the second study's accuracy minus the first's. `low` and `high` are its 95%
    interval, where both answered the same examples and the luck of training can be estimated.
    """
    studies = StudyResults(first), StudyResults(second)
    ours, theirs = (
        one.scores.reindex(columns=[*PLACE, *RUN, "accuracy", "shortcut", "n"]) for one in studies
    )
    theirs["own_experiment"] = theirs["experiment"]
    if ours["experiment"].nunique() == theirs["experiment"].nunique() == 1:
        # Pair the two experiments even if their names differ.
        theirs["experiment"] = ours["experiment"].iloc[0]
    runs = ours.merge(theirs, on=[*PLACE, *RUN], suffixes=SIDES)
    if runs.empty:
        apart = [c for c in [*PLACE, *RUN] if set(ours[c]).isdisjoint(theirs[c])] or ["whole run"]
        raise TabencError(f"{first} and {second} share no run: they have no {apart[0]} in common")
    for folder, own in ((first, ours), (second, theirs)):
        if left := len(own) - len(runs):
            log.warning(
                f"{left:,} of the {len(own):,} scores of {folder} have no twin, and are left out"
            )
    runs["difference"] = runs["accuracy_second"] - runs["accuracy_first"]
    runs[["low", "high"]] = np.nan
    means: dict[tuple[str, ...], Estimate] = {}
    for (name, other, test_set), every in runs.groupby(
        ["experiment", "own_experiment", "test_set"], sort=False
    ):
        sides = list(zip(studies, (name, other), strict=True))
        same = _same_examples(sides, test_set)
        for metric, own in every.groupby("metric", sort=False):
            design = _both_studies(own, sides)
            # Scoring keeps the per-example verdicts of an experiment's first metric only.
            kept = all(where(s.scores, experiment=e)["metric"].iloc[0] == metric for s, e in sides)
            each = np.hstack([-np.eye(len(own)), np.eye(len(own))])
            if same and kept:
                scores: Scores = Comparisons(design, [_outcomes(own, sides, test_set)])
                runs.loc[own.index, ["low", "high"]] = [scores.test(pair)[1:3] for pair in each]
            else:
                scores = _Unpaired(design, own)
            share = 1 / own.groupby(RUN[:2])["seed"].transform("size").to_numpy()
            means[name, test_set, str(metric)] = scores.test(share / share.sum() @ each)
    return SideBySide(runs.drop(columns="own_experiment"), means)


class _Unpaired(Scores):
    """The scores of both studies, taken as if each had examples of its own."""

    def __init__(self, runs: luck.Runs, own: pd.DataFrame) -> None:
        super().__init__(runs, np.concatenate([own[f"accuracy{side}"] for side in SIDES]))
        self.sizes = [own[f"n{side}"].min() for side in SIDES]

    def examples_of(self, weights: np.ndarray) -> Reach:
        first, second = (
            of_accuracies((sign * weights[None]).clip(min=0) @ self.percent, size, LADDER)
            for sign, size in zip((-1, 1), self.sizes, strict=True)
        )
        return second.plus(first.mirrored())


def _labels(runs: pd.DataFrame) -> list[str]:
    return [RunId("", run.encoding, 0, run.variant).label for run in runs.itertuples()]


def _both_studies(own: pd.DataFrame, sides: Sides) -> luck.Runs:
    """The first study's runs and then the second's, with the study as one more factor."""
    levels = pd.DataFrame([name.split("-") for name in own["encoding"]], own.index, list(FACTORS))
    tables, untrained = [], []
    for side, (study, experiment) in zip(SIDES, sides, strict=True):
        labels = [label + side for label in _labels(own)]
        tables.append(own[RUN].join(levels).assign(study=side, label=labels))
        untrained += [label + side for label in _zero_shot(study, experiment)]
    return luck.Runs(pd.concat(tables), [*FACTORS, "variant", "study"], untrained)


def _zero_shot(study: StudyResults, experiment: str) -> list[str]:
    """The labels of the models that took no step, and score the same with each seed."""
    path = study.folder / "scoring" / experiment / "runs.csv"
    if not path.is_file():
        return []
    scores = where(study.scores, experiment=experiment)
    spread = scores.assign(label=_labels(scores)).groupby(["label", "test_set", "metric"])
    steady = spread["accuracy"].nunique().groupby("label").max() == 1
    labels = where(read_frame(path), steps_taken=0)["label"]
    return [label for label in labels if steady.get(label)]


def _outcomes(own: pd.DataFrame, sides: Sides, test_set: str) -> dict[str, np.ndarray]:
    """The verdicts of the first study's runs and then of the second's, and each example's table."""
    wanted, rows, tables = list(zip(_labels(own), own["seed"], strict=True)), [], {}
    for study, experiment in sides:
        found = study.verdicts(experiment, test_set)
        stored = pd.MultiIndex.from_arrays([found["label"], found["seed"]])
        rows.append(found["correct"][stored.get_indexer(wanted)])
        if "table" in found:  # generated examples share no tables
            tables["table"] = found["table"]
    return {"correct": np.vstack(rows), **tables}


def _same_examples(sides: Sides, test_set: str) -> bool:
    """Whether both studies are known to have tested on the same examples. If not, it warns."""
    place = f"{sides[0][1]}/{test_set}"
    one, other = (Folder(study.home).test_set(name, test_set) for study, name in sides)
    if not (one.is_file() and other.is_file()):
        log.warning(f"{place}: its examples are not in both folders, and may differ")
        return False
    if sha256(one) != sha256(other) and _without_metadata(one) != _without_metadata(other):
        log.warning(f"{place}: the studies' examples differ, which is in each difference")
        return False
    return True


def _without_metadata(path: Path) -> list[Example]:
    """The examples, without the user's metadata or their selections, which no score rests on."""
    return [replace(example, metadata=None, selection=None) for example in read_examples(path)]


def as_text(found: SideBySide, first: Path, second: Path) -> str:
    """The comparison as text: each test set's runs, and their mean difference with its interval."""
    blocks = [f"first: {first}\nsecond: {second}"]
    for place, own in found.runs.groupby(PLACE, sort=False):
        shown = own.rename(columns={f"accuracy{side}": side[1:] for side in SIDES})
        columns = [*RUN, "first", "second", "difference", "low", "high"]
        shown["variant"] = shown["variant"].mask(shown["variant"] == "")
        shown = shown[columns].dropna(axis=1, how="all")
        mean, seeds = found.means[place], luck.enough_seeds(2 * own.groupby(RUN[:2]).ngroups)
        sure = f"[{mean.low:+.1f}, {mean.high:+.1f}] over {mean.resampled}"
        sure += ", p < 0.001" if mean.p < 0.001 else f", p = {mean.p:.3f}"
        shortcuts = " and ".join(f"{own[f'shortcut{side}'].iloc[0]:.1f}" for side in SIDES)
        lines = [
            " / ".join(place) + f" (shortcuts: {shortcuts})" * ("nan" not in shortcuts),
            shown.to_string(index=False, float_format="{:.1f}".format, na_rep=""),
            f"mean difference: {mean.value:+.1f} "
            + (f"(an interval takes {seeds} seeds)" if np.isnan(mean.low) else sure),
        ]
        blocks.append("\n".join(lines))
    if found.runs["low"].notna().any():
        blocks.append("low and high are 95% limits over examples and any luck of training.")
    return "\n\n".join(blocks)
