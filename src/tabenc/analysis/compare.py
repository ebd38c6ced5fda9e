"""Two studies side by side, on the runs that they share."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from tabenc.analysis.contrasts import paired
from tabenc.analysis.intervals import difference_of
from tabenc.analysis.results import StudyResults
from tabenc.config.experiment import RunId
from tabenc.config.folder import Folder
from tabenc.core.errors import TabencError
from tabenc.core.files import sha256
from tabenc.core.table import Example
from tabenc.data.examples import read_examples

log = logging.getLogger(__name__)

PLACE = ["experiment", "test_set", "metric"]
RUN = ["encoding", "variant", "seed"]
SIDES = ("_first", "_second")


def shared_runs(first: Path, second: Path) -> pd.DataFrame:
    """A row for each run, test set and metric that both studies have.

    `difference` is the second study's accuracy minus the first's.

    `low` and `high` are its 95% interval over examples, where both answered the same ones.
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
    for (name, other, test_set), own in runs.groupby(["experiment", "own_experiment", "test_set"]):
        _add_intervals(runs, own, studies, (name, other), test_set)
    return runs.drop(columns="own_experiment")


def _add_intervals(
    runs: pd.DataFrame,
    own: pd.DataFrame,
    studies: tuple[StudyResults, StudyResults],
    names: tuple[str, str],
    test_set: str,
) -> None:
    sides = list(zip(studies, names, strict=True))
    files = [Folder(study.home).test_set(name, test_set) for study, name in sides]
    if not all(path.is_file() for path in files):
        log.warning(f"{names[0]}/{test_set}: its examples are not in both folders, and may differ")
        return
    if sha256(files[0]) != sha256(files[1]) and _without_metadata(files[0]) != _without_metadata(
        files[1]
    ):
        log.warning(
            f"{names[0]}/{test_set}: the studies' examples differ, which is in each difference"
        )
        return
    outcomes = [study.verdicts(name, test_set) for study, name in sides]
    # Scoring keeps the per-example verdicts of an experiment's first metric only.
    kept = {study.scores.query("experiment == @name")["metric"].iloc[0] for study, name in sides}
    for run in own[own["metric"].isin(kept)].itertuples() if len(kept) == 1 else ():
        label = RunId(run.experiment, run.encoding, run.seed, run.variant).label
        first, second = (
            one["correct"][(one["label"] == label) & (one["seed"] == run.seed)][0]
            for one in outcomes
        )
        runs.loc[run.Index, ["low", "high"]] = difference_of(
            [second], [first], first.dtype.kind == "f"
        )[1:3]


def _without_metadata(path: Path) -> list[Example]:
    """The examples, without the user's metadata columns, which no model sees."""
    return [replace(example, metadata=None) for example in read_examples(path)]


def as_text(runs: pd.DataFrame, first: Path, second: Path) -> str:
    """The comparison as text: each test set's runs, and their mean difference with its interval."""
    blocks = [f"first: {first}\nsecond: {second}"]
    for place, own in runs.groupby(PLACE, sort=False):
        shown = own.rename(columns={f"accuracy{side}": side[1:] for side in SIDES})
        columns = [*RUN, "first", "second", "difference", "low", "high"]
        shown["variant"] = shown["variant"].mask(shown["variant"] == "")
        shown = shown[columns].dropna(axis=1, how="all")
        mean = paired(own.pivot(index=RUN[:2], columns="seed", values="difference").to_numpy())
        mean = mean.within(-100, 100)
        sure = f"[{mean.low:+.1f}, {mean.high:+.1f}] over {mean.units} {mean.resampled}"
        sure += ", p < 0.001" if mean.p < 0.001 else f", p = {mean.p:.3f}"
        shortcuts = " and ".join(f"{own[f'shortcut{side}'].iloc[0]:.1f}" for side in SIDES)
        lines = [
            " / ".join(place) + f" (shortcuts: {shortcuts})" * ("nan" not in shortcuts),
            shown.to_string(index=False, float_format="{:.1f}".format, na_rep=""),
            f"mean difference: {mean.value:+.1f} "
            + ("(too few runs, or too alike, for an interval)" if np.isnan(mean.low) else sure),
        ]
        blocks.append("\n".join(lines))
    if runs["low"].notna().any():
        blocks.append("low and high are 95% limits over examples, without the luck of training.")
    return "\n\n".join(blocks)
