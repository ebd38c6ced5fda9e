"""A finished study's results as DataFrames. It needs no config, and never imports torch."""

import json
from collections.abc import Collection
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tabenc.core.errors import TabencError
from tabenc.core.files import sha256
from tabenc.encoding.grid import FACTORS, PUBLISHED
from tabenc.scoring.scored_study import METADATA_KEY, WHOLE, read_frame

OF_A_RUN = ["experiment", "encoding", *FACTORS, "seed", "variant"]


class StudyResults:
    """What a study found. Make one with `tabenc.results`. Each table is read when first used."""

    def __init__(self, folder: Path) -> None:
        if not (folder / "scores.csv").is_file():
            raise TabencError(
                f"{folder} has no scores.csv; name the folder of a finished study, such as "
                "results/quick, or the unfinished/ that `tabenc report` writes in it"
            )
        self.folder = folder
        self.home = folder.resolve().parent if folder.resolve().name == "unfinished" else folder

    def __repr__(self) -> str:
        return f"tabenc.results({str(self.folder)!r})"

    @cached_property
    def scores(self) -> pd.DataFrame:
        """A row for each run, test set and metric."""
        return self._table("scores.csv")

    @cached_property
    def anova(self) -> pd.DataFrame:
        """A row for each term, test set and metric."""
        return self._table("anova.csv")

    @cached_property
    def contrasts(self) -> pd.DataFrame:
        """The paired difference between two levels of a factor, on each test set."""
        return self._table("statistics/contrasts.csv")

    @cached_property
    def baselines(self) -> pd.DataFrame:
        """Each other system's accuracy, and each encoding's paired lead over it."""
        return self._table("statistics/baselines.csv").rename(columns={"value": "accuracy"})

    @cached_property
    def speed(self) -> pd.DataFrame:
        """A row for each trained run, with the steps that it took to reach the threshold."""
        return self._table("statistics/speed.csv")

    @cached_property
    def speed_contrasts(self) -> pd.DataFrame:
        """The paired ratio of those steps between two levels of a factor."""
        return self._table("statistics/speed_contrasts.csv")

    @cached_property
    def effect_kinds(self) -> pd.DataFrame:
        """Whether each contrast, on each test set, is one of speed or of final accuracy."""
        return self._table("statistics/effect_kinds.csv")

    @cached_property
    def slices(self) -> pd.DataFrame:
        """Each encoding's accuracy for each value of the columns in `analysis.slices`."""
        return self._table("statistics/slices.csv").rename(columns={"value": "accuracy"})

    @cached_property
    def answer_labels(self) -> pd.DataFrame:
        """Each encoding's accuracy for each right answer, where those are a few labels."""
        return self._table("statistics/answer_labels.csv").rename(columns={"value": "accuracy"})

    @cached_property
    def answer_lengths(self) -> pd.DataFrame:
        """Each encoding's accuracy on larger tables: answers as in training, and longer ones."""
        return self._table("statistics/answer_lengths.csv").rename(columns={"value": "accuracy"})

    @cached_property
    def mistakes(self) -> pd.DataFrame:
        """How many of an encoding's answers on a test set are of each kind of mistake."""
        return self._table("statistics/mistakes.csv")

    @cached_property
    def curves(self) -> pd.DataFrame:
        """A row for each validation of each run, with that run's levels."""
        runs = self.scores[self._run_columns].drop_duplicates()
        names = runs["experiment"].unique()
        curves = pd.concat([self._table(f"scoring/{name}/curves.csv") for name in names])
        runs = runs.assign(label=_labels(runs))
        return runs.merge(curves, on=["experiment", "label", "seed"]).drop(columns="label")

    def predictions(self, **wanted: Any) -> pd.DataFrame:
        """A row for each run and test example, with its verdict under the first metric.

        Each argument narrows it to a value, or a list of values, of `experiment`, `encoding`,
        `seed`, `test_set`, a factor such as `M`, or a swept setting.
        """
        runs = self.scores[[*self._run_columns, "test_set"]].drop_duplicates()
        for column, values in wanted.items():
            runs = runs if values is None else _narrowed(runs, column, values)
        places = runs.assign(label=_labels(runs)).groupby(["experiment", "test_set"], sort=False)
        frames = [
            frame
            for (name, test_set), own in places
            for frame in self._predictions(name, test_set, own)
        ]
        return pd.concat(frames, ignore_index=True) if frames else runs.iloc[:0]

    def verdicts(self, experiment: str, test_set: str) -> dict[str, np.ndarray]:
        """The stored outcomes of a test set. `correct` is runs by examples, in the file's order."""
        with np.load(self._file(f"scoring/{experiment}/outcomes/{test_set}.npz")) as arrays:
            return dict(arrays)

    def _predictions(
        self, experiment: str, test_set: str, runs: pd.DataFrame
    ) -> list[pd.DataFrame]:
        examples, outcomes = (
            self._examples(experiment, test_set),
            self.verdicts(experiment, test_set),
        )
        asked = pd.DataFrame(examples, columns=[key for key in examples[0] if key != METADATA_KEY])
        metadata = pd.DataFrame([example[METADATA_KEY] for example in examples])
        scored = list(zip(outcomes["label"].tolist(), outcomes["seed"].tolist(), strict=True))
        file = self.folder / f"scoring/{experiment}/readings/{test_set}.jsonl"
        readings = {one["label"]: one["values"] for one in (_lines(file) if file.is_file() else ())}
        frames = []
        for run in runs.to_dict("records"):
            label = run.pop("label")
            index = scored.index((label, run["seed"]))
            path = (
                self.home / f"runs/{experiment}/{label}/seed{run['seed']}/predictions"
            ) / f"{test_set.removesuffix(WHOLE)}.jsonl"
            checksums = outcomes.get("sha256")
            if not path.is_file() or (checksums is not None and sha256(path) != checksums[index]):
                raise TabencError(f"{path} is not what was scored; run the study again to its end")
            given = (
                pd.DataFrame(_lines(path)).set_index("id").loc[asked["id"]].reset_index(drop=True)
            )
            if values := readings.get(label):  # as the study's rule read the replies
                given["prediction"] = [one or [] for one in values]
                given["unread"] = [one is None for one in values]
            verdicts = {
                "prediction": given.pop("prediction"),
                "correct": outcomes["correct"][index],
            }
            if "shortcut" in outcomes:
                verdicts["shortcut_correct"] = outcomes["shortcut"]
            if "mistake" in outcomes:
                kinds = np.array([kind or None for kind in outcomes["kinds"].tolist()], object)
                verdicts["mistake"] = kinds[outcomes["mistake"][index]]
            frame = pd.DataFrame(run, asked.index).join(asked).assign(**verdicts).join(given)
            taken = {name: f"{name}_" for name in metadata if name in frame}
            frames.append(frame.join(metadata.rename(columns=taken)))
        return frames

    def _examples(self, experiment: str, test_set: str) -> list[dict[str, Any]]:
        path = self.folder / f"scoring/{experiment}/examples/{test_set}.jsonl"
        if path.is_file():
            return _lines(path)
        from tabenc.data.examples import iter_examples  # an earlier release scored the study

        found = iter_examples(self.home / f"data/{experiment}/test/{test_set}.jsonl.gz")
        return [
            {"id": one.id, "question": one.question, "answers": one.answers, METADATA_KEY: {}}
            for one in found
        ]

    @cached_property
    def _run_columns(self) -> list[str]:
        parts = (part for variant in self.scores["variant"].unique() for part in variant.split("+"))
        return [*OF_A_RUN, *dict.fromkeys(part.partition("=")[0] for part in parts if part)]

    def _file(self, name: str) -> Path:
        if not (path := self.folder / name).is_file():
            raise TabencError(f"{self.folder} has no {name}; run the study again, which writes it")
        return path

    def _table(self, name: str) -> pd.DataFrame:
        return read_frame(self._file(name), ("slice", "group", "answer", "baseline"))


def _labels(runs: pd.DataFrame) -> pd.Series:
    """The name of each run's folder."""
    return (runs["encoding"] + "+" + runs["variant"]).str.removesuffix("+")


def _lines(path: Path) -> list[dict[str, Any]]:
    with path.open(encoding="utf-8") as lines:
        return list(map(json.loads, lines))


def _narrowed(runs: pd.DataFrame, column: str, values: Any) -> pd.DataFrame:
    """The runs that have these values. A value that no run has is refused as a likely typo."""
    if column not in runs:
        raise TabencError(f"predictions() takes {', '.join(runs.columns)}, and not {column}")
    values = values if isinstance(values, Collection) and not isinstance(values, str) else [values]
    published = {name.lower(): str(one) for name, one in PUBLISHED.items()}
    if column in ("encoding", *FACTORS):
        values = [published.get(str(one).lower(), str(one).upper()) for one in values]
    found = runs[column].dropna().unique().tolist()
    if strangers := [value for value in values if value not in found]:
        raise TabencError(
            f"no run has {column}={strangers[0]!r} here; it is one of "
            f"{', '.join(map(str, found[:20]))}{', …' * (len(found) > 20)}"
        )
    return runs[runs[column].isin(values)]
