"""A published study's runs, read from their archives and scored again."""

import json
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import yaml
from simple_rules import (
    guess_the_column,
    guess_the_values,
    parse,
    same,
    seek_anywhere,
    seek_beside_a_decoy,
    seek_in_one_column,
)

from tabenc.config.sources import Archive, Dataset, Synthetic
from tabenc.core.table import Example
from tabenc.data.examples import read_examples
from tabenc.data.prepare import prepare

HERE = Path(__file__).resolve().parent
SQL_RULES = ["seek in one column", "seek anywhere", "guess the column"]
TAUGHT_RULES = [*SQL_RULES, "guess the values"]  # tabenc's, after training with `decoys: true`
DECOY_RULES = [*TAUGHT_RULES, "beside a decoy"]  # the last is not tabenc's


def examples_of(preset: str, experiment: str, name: str, archive: str = "") -> list[Example]:
    """A preset's test set of that name, or its validation set."""
    config = yaml.safe_load((HERE.parents[1] / f"presets/{preset}.yaml").read_text())
    data = config["experiments"][experiment]["data"]
    source = data["validation"] if name == "validation" else data["test"][name]
    source = Synthetic(**source) if "synthetic" in source else Dataset(**source)
    with TemporaryDirectory() as folder:
        path = Path(folder, "examples.jsonl")
        prepare(source, path, Archive(location=archive))
        return read_examples(path)


def describe(examples: list[Example]) -> pd.DataFrame:
    """A row for each query: what kind it is, and each rule's score of 0 or 100."""
    rows = []
    for example in examples:
        table, question, answers = example.table, example.question, example.answers
        selected, compared, values, limit = parse(table, question)
        matches = sum(row[compared] in values for row in table.rows) if values else 0
        rows.append(
            {
                "answer length": len(answers),
                "limit alone": bool(limit and not values),
                "limit cuts matches": matches > len(answers),
                # Whether the answer lies left of the condition's column (-1), in it, or right (1).
                "side": np.sign(selected - compared) if values else np.nan,
                "last named column": 1 + max(selected, compared) if values else np.nan,
                "seek in one column": 100 * same(seek_in_one_column(table, question), answers),
                "seek anywhere": 100 * same(seek_anywhere(table, question), answers),
                "beside a decoy": 100 * same(seek_beside_a_decoy(table, question), answers),
                "guess the column": 100 * same(guess_the_column(table, question), answers),
                "guess the values": 100 * same(guess_the_values(table, question), answers),
            }
        )
    return pd.DataFrame(rows, [example.id for example in examples])


class Study:
    """The stored runs of a study's experiment. Every table that it gives has a row for each run."""

    def __init__(self, name: str, experiment: str, rules: list[str] = SQL_RULES) -> None:
        self.name, self.experiment, self.rules, self.files = name, experiment, rules, {}
        for path in sorted(HERE.glob(f"{name}/seed*.tar.xz")):
            with tarfile.open(path) as archive:
                for member in archive:
                    is_own = member.name.startswith(f"runs/{experiment}/")
                    if is_own and member.name.endswith(".jsonl") and "/records/" not in member.name:
                        _, _, encoding, seed, file = member.name.split("/", 4)
                        run = encoding, int(seed.removeprefix("seed"))
                        self.files.setdefault(file, {})[run] = archive.extractfile(member).read()

    def read(self, file: str, key: str, field: str) -> pd.DataFrame:
        """That field of each line of each run's file, with a column for each key."""
        runs = {
            run: {
                line[key]: line[field]
                for line in map(json.loads, text.splitlines())
                if field in line
            }
            for run, text in self.files[file].items()
        }
        return pd.DataFrame.from_dict(runs, "index").rename_axis(["encoding", "seed"]).sort_index()

    def curves(self) -> pd.DataFrame:
        """Validation accuracy, with a column for each step."""
        return self.read("metrics.jsonl", "step", "validation_accuracy")

    def predictions(self, test_set: str, field: str = "prediction") -> pd.DataFrame:
        """The answers, or another field of the predictions, with a column for each example."""
        return self.read(f"predictions/{test_set}.jsonl", "id", field)

    def recorded(self, test_set: str) -> pd.DataFrame:
        """The rows of scores.csv for that test set, by the metric multiset."""
        rows = pd.read_csv(HERE / self.name / "scores.csv", dtype={"variant": "string"})
        rows["encoding"] += ("+" + rows["variant"]).fillna("")  # as its folder is named
        rows = rows.set_index(["encoding", "seed"])
        wanted = {"experiment": self.experiment, "test_set": test_set, "metric": "multiset"}
        return rows[(rows[list(wanted)] == pd.Series(wanted)).all(axis=1)].sort_index()

    def verdicts(self, test_set: str, examples: list[Example], points: float = 0) -> pd.DataFrame:
        """Each run's 0 or 100 on each example, whose mean is within `points` of scores.csv's."""
        given = self.predictions(test_set)
        right = {e.id: [100 * same(answer, e.answers) for answer in given[e.id]] for e in examples}
        scores = pd.DataFrame(right, given.index)
        recorded = self.recorded(test_set)["accuracy"]
        if not np.allclose(scores.mean(axis=1), recorded, atol=points + 1e-8):
            raise SystemExit(f"{self.name}, {test_set}: the accuracies differ from scores.csv")
        return scores

    def score(self, test_set: str) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Each run's score of 0 or 100 on each example, and the examples' description."""
        examples = examples_of(self.name, self.experiment, test_set)
        scores, queries = self.verdicts(test_set, examples), describe(examples)
        if not np.allclose(queries[self.rules].mean().max(), self.recorded(test_set)["shortcut"]):
            raise SystemExit(f"{self.name}, {test_set}: the shortcut differs from scores.csv")
        return scores, queries
