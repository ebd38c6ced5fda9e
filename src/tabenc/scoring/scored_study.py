"""Read the tables that the scoring stage wrote, which every later stage starts from."""

import csv
import json
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tabenc.config.experiment import Experiment
from tabenc.config.folder import Folder
from tabenc.config.run import Model
from tabenc.config.sources import Source
from tabenc.config.study import Study
from tabenc.core.errors import TabencError
from tabenc.core.files import atomic, read_json
from tabenc.core.formulas import guarded, unguarded
from tabenc.encoding.grid import BY_NAME, LEVELS
from tabenc.scoring.improving import convergence
from tabenc.scoring.scale import scaled_down

METADATA_KEY = "further"  # holds the metadata of an example in examples/<test set>.jsonl
FORMAT = 3
FINISHED, DIVERGED, MISSING = "finished", "diverged", "missing"
# These hold names, and an experiment may well be named 007 or NA.
NAMES = ("experiment", "test_set", "metric", "original", "tokenizer", "hardware")
# What was trained. The label is the encoding, with the variant if settings are swept.
MODEL = ["label", "encoding", "variant"]
RUN = ["experiment", "label", "seed"]
# After a test set's name: those of its examples that every level of T read whole.
WHOLE = " (whole)"


def as_csv(frame: pd.DataFrame, digits: int = 12) -> str:
    """The frame as CSV, in which no text is a formula to a spreadsheet."""
    frame = _with_text_changed(frame, guarded)
    write = partial(frame.to_csv, index=False, float_format=f"%.{digits}g", lineterminator="\n")
    # A carriage return would begin a new row, and Python does not quote a cell for it alone.
    return write(quoting=csv.QUOTE_NONNUMERIC) if "\r" in (text := write()) else text


def write_frame(path: Path, frame: pd.DataFrame) -> None:
    with atomic(path) as scratch:
        scratch.write_text(as_csv(frame), encoding="utf-8", newline="")


def read_frame(path: Path, text: Sequence[str] = ()) -> pd.DataFrame:
    """The frame that `write_frame` wrote. The columns named in `text` are never read as numbers."""
    types = dict.fromkeys([*NAMES, *MODEL, *text], str)
    frame = pd.read_csv(path, dtype=types, keep_default_na=False, na_values=[""])
    return _with_text_changed(frame, unguarded).fillna({"variant": ""})


def _with_text_changed(frame: pd.DataFrame, change: Callable[[object], object]) -> pd.DataFrame:
    frame = frame.rename(columns=change)
    for name, column in frame.select_dtypes(exclude=["number", "bool"]).items():
        texts = {cell for cell in column.tolist() if isinstance(cell, str)}
        if any(change(text) != text for text in texts):
            cells = pd.Series(list(map(change, column)), frame.index, object)
            frame[name] = (
                cells if column.dtype in (object, "category") else cells.astype(column.dtype)
            )
    return frame


def stack(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """The frames concatenated. An empty one adds its columns, and changes no column's type."""
    columns = dict.fromkeys(column for frame in frames for column in frame)
    filled = [frame for frame in frames if len(frame)] or [pd.DataFrame()]
    return pd.concat(filled, ignore_index=True).reindex(columns=list(columns))


def where(frame: pd.DataFrame, **values: object) -> pd.DataFrame:
    """The rows that have all these values."""
    keep = np.ones(len(frame), bool)
    for column, value in values.items():
        keep &= (frame[column] == value).to_numpy(bool)
    return frame[keep]


class ScoredStudy:
    """The scored experiments of a study. Each table is read when it is first used."""

    def __init__(self, study: Study, folder: Folder) -> None:
        self.folder = folder
        self._roots = {name: folder.scoring(name) for name in study.experiments}
        self._manifests = {name: read_json(x / "scoring.json") for name, x in self._roots.items()}
        for name, root in self._roots.items():
            manifest = self._manifests[name]
            planned = [str(run) for run in study.runs(name)]
            if manifest["format"] != FORMAT or sorted(manifest["runs"]) != sorted(planned):
                raise TabencError(f"{root} belongs to another config or version; score it again")
        experiments = {
            name: self._with_whole_sets(name, x) for name, x in study.experiments.items()
        }
        self.study = study.model_copy(update={"experiments": experiments})

    def _with_whole_sets(self, name: str, experiment: Experiment) -> Experiment:
        """The experiment, with each WHOLE set beside the set that it is part of.

        The first of the two has that set's role, such as to rank. It is the part only if T is what
        the experiment is about, since the part lacks the largest tables.
        """
        if not self.read_whole(name):
            return experiment
        others = {(one.M, one.PE, one.B, one.E) for one in experiment.encodings.select()}
        is_about_t = len(others) == 1 and "model.max_tokens" not in experiment.sweep
        tests: dict[str, Source] = {}
        for test_set, source in experiment.data.test.items():
            names = [test_set, *[test_set + WHOLE] * bool(self.read_whole(name).get(test_set))]
            tests |= dict.fromkeys(reversed(names) if is_about_t else names, source)
        return experiment.model_copy(
            update={"data": experiment.data.model_copy(update={"test": tests})}
        )

    def read_whole(self, experiment: str) -> dict[str, int]:
        """How many examples all levels of T read whole, of each test set on which any lost rows."""
        return self._manifests[experiment].get("read_whole", {})

    def model(self, experiment: str, variant: str) -> Model:
        """The settings that the variant's models had, of which their own files decide some."""
        settings = self.study.experiments[experiment].at(variant)
        recorded = settings.zero_shot and self._manifests[experiment].get("models", {}).get(variant)
        if not recorded:
            return settings.model
        return Model.model_validate(recorded | {"backbone": settings.model.backbone})

    def factors(self, experiment: str | None = None) -> list[str]:
        """The factor columns of one experiment, or of all."""
        return list(self.levels(experiment))

    def levels(self, experiment: str | None = None) -> dict[str, list[str]]:
        """Each factor's levels in order: the paper's, then those that the study adds."""
        levels = {
            factor: dict.fromkeys(level for level in known if level not in self._unused)
            for factor, known in LEVELS.items()
        }
        for name, settings in self.study.experiments.items():
            for variant in settings.variants if experiment in (None, name) else ():
                run = self.study.runs(name)[0]._replace(variant=variant)
                for factor, level in settings.levels(run).items():
                    levels.setdefault(factor, {})[level] = None
        return {factor: list(found) for factor, found in levels.items()}

    @cached_property
    def _unused(self) -> set[str]:
        encodings = {run.encoding for run in self.study.runs()}
        return set(BY_NAME).difference(*(encoding.split("-") for encoding in encodings))

    def ordered(self, factor: str, levels: Iterable[str]) -> list[str]:
        return sorted(set(levels), key=self.levels()[factor].index)

    def marked(self, frame: pd.DataFrame) -> pd.DataFrame:
        """The frame with a `scaled_down` column, which is true where the row's experiment is."""
        experiments = self.study.experiments
        small = {name: scaled_down(one, experiments) for name, one in experiments.items()}
        return frame.assign(scaled_down=frame["experiment"].map(small))

    def metric(self, experiment: str) -> str:
        """The metric that figures and verdicts use."""
        return self.study.experiments[experiment].metrics[0]

    def table(self, name: str) -> pd.DataFrame:
        files = [root / f"{name}.csv" for root in self._roots.values()]
        return stack([read_frame(file, self.factors()) for file in files])

    @cached_property
    def runs(self) -> pd.DataFrame:
        """Every planned run, with its status and its convergence.

        The latter is not stored, because a new `analysis.margin` scores nothing again.
        """
        runs = self.table("runs")
        shortcuts = {name: self.validation_shortcut(name) for name in self.study.experiments}
        return runs.assign(convergence=convergence(runs, shortcuts, self.study.analysis.margin))

    def validation_shortcut(self, experiment: str) -> float:
        """The best rule's accuracy on the validation set, by exact match as the runs' is."""
        rules = where(read_frame(self._roots[experiment] / "shortcuts.csv"), split="validation")
        return float(rules["accuracy"].max())

    @cached_property
    def shortcuts(self) -> dict[str, dict[str, float]]:
        """For each experiment and scored test set, the best rule's score by the first metric."""
        found = {}
        for name in self.study.experiments:
            scores = where(self.scores, experiment=name, metric=self.metric(name))
            found[name] = scores.groupby("test_set", sort=False)["shortcut"].first().to_dict()
        return found

    @cached_property
    def scores(self) -> pd.DataFrame:
        return self.table("scores").merge(self.runs[[*RUN, "convergence"]], "left", RUN)

    @cached_property
    def curves(self) -> pd.DataFrame:
        return self.table("curves")

    def errors(self, experiment: str, test_set: str, label: str) -> list[dict[str, Any]]:
        """A random draw from the wrong answers of one encoding."""
        with (self._roots[experiment] / "errors" / f"{test_set}.jsonl").open("rb") as lines:
            return [error for error in map(json.loads, lines) if error["label"] == label]

    def examples(self, experiment: str, test_set: str) -> list[dict[str, Any]]:
        """Each example's `id`, `question`, `answers`, `leaked`, and metadata under METADATA_KEY."""
        with (self._roots[experiment] / "examples" / f"{test_set}.jsonl").open("rb") as lines:
            return list(map(json.loads, lines))

    def outcomes(self, experiment: str, test_set: str) -> dict[str, np.ndarray]:
        """The arrays that scoring stored for a test set.

        `correct` and `mistake` (a place in `kinds`, and 0 if right) are runs by examples. `label`
        and `seed` have an entry for each run. `template` (empty if there is none), `rows`,
        `columns` and `shortcut` (the best rule's verdict) have one for each example.

        Unless the set is synthetic, `table` has a number for the table of each example. `baseline`
        names any other systems, and `baseline_correct` has a row of verdicts for each.

        Where answers are a few labels, `answer` has each example's. In a test of larger tables,
        `longer` says whether its answer has more values than `longest_in_training`, `part_rule`
        names the best rule on that part of the set, and `part_shortcut` is that rule's verdict.
        """
        with np.load(self._roots[experiment] / "outcomes" / f"{test_set}.npz") as arrays:
            return dict(arrays)
