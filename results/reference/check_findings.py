"""Print the figures that the READMEs give for the grid, llm and real studies.

tabenc only makes the test examples again. The scoring and the rules are written here, and the
script stops if a run's accuracy, or a shortcut, differs from the one in its study's scores.csv.
"""

import argparse
import json
import re
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import yaml
from statsmodels.formula.api import ols
from statsmodels.stats.anova import anova_lm

from tabenc.config.sources import Archive, Dataset, Synthetic
from tabenc.core.table import Example, Table
from tabenc.data.examples import read_examples
from tabenc.data.prepare import prepare

HERE = Path(__file__).resolve().parent
FACTORS = ["T", "M", "PE", "B", "E"]
QUERY = re.compile(r"SELECT (\w+) FROM w(?: WHERE (\w+) (?:=|IN) \(?(.+?)\)?)?(?: LIMIT (\d+))?")
NUMBER = re.compile(r"-?\d+(?:\.\d+)?")
AGGREGATES = {"highest": max, "lowest": min, "average": np.mean, "total": sum}
SQL_RULES = ["seek in one column", "seek anywhere", "guess the column"]


def parse(table: Table, question: str) -> tuple[int, int | None, list[str], int | None]:
    """A query's selected column, the column and the values of its condition, and its LIMIT."""
    selected, compared, values, limit = QUERY.fullmatch(question).groups()
    return (
        table.header.index(selected),
        table.header.index(compared) if compared else None,
        values.split(", ") if values else [],
        int(limit) if limit else None,
    )


def seek_anywhere(table: Table, question: str) -> list[str]:
    """The selected column of the rows that hold one of the query's values in any other column.

    If the condition is on the selected column, the values are sought there alone.
    """
    selected, compared, values, limit = parse(table, question)
    others = [column for column in range(len(table.header)) if column != selected]
    sought = [selected] if compared == selected else others
    rows = [row for row in table.rows if not values or any(row[i] in values for i in sought)]
    return [row[selected] for row in rows][:limit]


def seek_in_one_column(table: Table, question: str) -> list[str]:
    """The answer if the condition were on the other column that holds most of its values."""
    selected, compared, values, limit = parse(table, question)

    def held(column: int) -> tuple[int, int]:
        found = [row[column] for row in table.rows if row[column] in values]
        return len(set(found)), len(found)

    others = [column for column in range(len(table.header)) if column != selected]
    sought = selected if compared == selected else max(others, key=held)
    return [row[selected] for row in table.rows if not values or row[sought] in values][:limit]


def guess_the_column(table: Table, question: str) -> list[str]:
    """The right rows' cells in the first column that the condition is not on."""
    selected, compared, values, limit = parse(table, question)
    guessed = selected if compared in (None, selected) else int(compared == 0)
    return [row[guessed] for row in table.rows if not values or row[compared] in values][:limit]


def stems(text: str) -> list[str]:
    """The words of a text in lower case, without their commonest English endings."""
    words = re.findall(r"\w+", text.lower())
    return [re.sub(r"(?<=[a-z]{3})(ing|ed|es|e|s)$", "", word) for word in words]


def word_overlap(table: Table, question: str) -> list[str]:
    """The cells in the rows that the question quotes most of, or the aggregate that it names."""
    asked = stems(question)

    def quoted(cell: str) -> int:
        words = stems(cell)
        return len(words) if f" {' '.join(words)} " in f" {' '.join(asked)} " else 0

    def named(column: int) -> tuple[float, int]:
        """The share of its name that the question has and, to break ties, how early."""
        name = stems(table.header[column])
        places = [asked.index(word) for word in name if word in asked]
        return len(places) / max(len(name), 1), -min(places, default=0)

    overlaps = [sum(map(quoted, row)) for row in table.rows]
    rows = [row for row, n in zip(table.rows, overlaps, strict=True) if n == max(overlaps)]
    unquoted = [column for column, cell in enumerate(rows[0]) if not quoted(cell)]
    column = max(unquoted or range(len(table.header)), key=named)
    cells = [row[column] for row in rows]
    if re.search("how many|total number", question.lower()):
        return [str(len(cells))]
    values = list(map(value_of, cells))
    numeric = all(isinstance(value, float) for value in values)
    for word, aggregate in AGGREGATES.items():
        if word in question.lower() and numeric:
            return [str(aggregate(values))]
    return cells


def value_of(cell: str) -> float | str:
    """A cell as a number if it is one, and otherwise in lower case."""
    text = cell.strip().lower()
    digits = re.sub(r",(?=\d{3}\b)", "", text)
    return float(digits) if NUMBER.fullmatch(digits) else text


def same(given: list[str], wanted: list[str]) -> bool:
    """Whether two answers have the same values, in any order."""
    return sorted(map(value_of, given), key=repr) == sorted(map(value_of, wanted), key=repr)


def examples_of(preset: str, experiment: str, name: str, wikisql: str = "") -> list[Example]:
    """A preset's test set of that name, or its validation set."""
    config = yaml.safe_load((HERE.parents[1] / f"presets/{preset}.yaml").read_text())
    data = config["experiments"][experiment]["data"]
    source = data["validation"] if name == "validation" else data["test"][name]
    source = Synthetic(**source) if "synthetic" in source else Dataset(**source)
    with TemporaryDirectory() as folder:
        path = Path(folder, "examples.jsonl")
        prepare(source, path, Archive(location=wikisql))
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
                "seek in one column": 100 * same(seek_in_one_column(table, question), answers),
                "seek anywhere": 100 * same(seek_anywhere(table, question), answers),
                "guess the column": 100 * same(guess_the_column(table, question), answers),
            }
        )
    return pd.DataFrame(rows, [example.id for example in examples])


class Study:
    """The stored runs of a study. Every table that it gives has a row for each run."""

    def __init__(self, name: str, experiment: str) -> None:
        self.name, self.experiment, self.files = name, experiment, {}
        for path in sorted(HERE.glob(f"{name}/seed*.tar.xz")):
            with tarfile.open(path) as archive:
                for member in archive:
                    if member.name.endswith(".jsonl") and "/records/" not in member.name:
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

    def score(self, test_set: str) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Each run's score of 0 or 100 on each example, and the examples' description."""
        examples = examples_of(self.name, self.experiment, test_set)
        given = self.predictions(test_set)
        right = {e.id: [100 * same(answer, e.answers) for answer in given[e.id]] for e in examples}
        scores = pd.DataFrame(right, given.index)
        stored = pd.read_csv(HERE / self.name / "scores.csv", index_col=["encoding", "seed"])
        stored = stored[stored["test_set"] == test_set].sort_index()
        if not np.allclose(scores.mean(axis=1), stored["accuracy"]):
            raise SystemExit(f"{self.name}, {test_set}: the accuracies differ from scores.csv")
        queries = describe(examples)
        if not np.allclose(queries[SQL_RULES].mean().max(), stored["shortcut"]):
            raise SystemExit(f"{self.name}, {test_set}: the shortcut differs from scores.csv")
        return scores, queries


def show(title: str, figures: pd.Series | pd.DataFrame, decimals: int = 1) -> None:
    print(f"\n{title}\n{figures.round(decimals).to_string()}")


def beside_rules(title: str, scores: pd.DataFrame, queries: pd.DataFrame) -> None:
    """Print the best encoding's score on these queries, and each rule's."""
    means = scores[queries.index].mean(axis=1).groupby("encoding").mean()
    print(f"\n{title}, {len(queries)} examples: at best {means.max():.1f}, by {means.idxmax()}")
    for rule in SQL_RULES:
        print(f"  {rule}: {queries[rule].mean():.1f}")


def by_factor(accuracy: pd.Series) -> pd.Series:
    """The same accuracies, indexed by the five factors and the seed."""
    keys = [(*encoding.split("-"), seed) for encoding, seed in accuracy.index]
    return accuracy.set_axis(pd.MultiIndex.from_tuples(keys, names=[*FACTORS, "seed"]))


def gain(accuracy: pd.Series, factor: str, level: str, baseline: str) -> pd.Series:
    """The difference between each two runs that differ only in that factor."""
    levels = by_factor(accuracy).unstack(factor)
    return (levels[level] - levels[baseline]).dropna()


def effects(accuracy: pd.Series) -> pd.Series:
    """The mean gain of a level of each factor, and each factor's share of the variance."""
    contrasts = [("M", "M1", "M0"), ("E", "E1", "E0"), ("PE", "TPE", "CPE")]
    contrasts += [("B", "B1", "B0"), ("T", "T2", "T0")]
    gains = {f"{a} − {b}": gain(accuracy, factor, a, b).mean() for factor, a, b in contrasts}
    fit = ols(f"y ~ {' + '.join(FACTORS)}", by_factor(accuracy).reset_index(name="y")).fit()
    shares = anova_lm(fit, typ=2)["sum_sq"][FACTORS] / fit.centered_tss
    return pd.concat([pd.Series(gains), shares.add_prefix("η² of ")])


def grid_in_domain(study: Study) -> None:
    scores, queries = study.score("in_domain")
    accuracy = scores.mean(axis=1)
    beside_rules("In domain", scores, queries)

    kinds = {"all": queries, "LIMIT alone": queries[queries["limit alone"]]}
    kinds["look-ups"] = queries[queries["side"].abs() == 1]
    table = {f"{k} ({len(q)})": effects(scores[q.index].mean(axis=1)) for k, q in kinds.items()}
    show("Effects by kind of query", pd.DataFrame(table), 2)
    show("E1 − E0 by mask", gain(accuracy, "E", "E1", "E0").groupby("M").mean())
    show("The best run of each mask", by_factor(accuracy).groupby("M").max())

    spread = np.sqrt(accuracy.groupby("encoding").var().mean())
    print(f"\nPooled standard deviation of seeds: {spread:.1f}")
    ranks = accuracy.unstack("seed").rank(ascending=False, method="min")
    show("The rank of seed 0's leader on each seed", ranks[ranks[0] == 1])


def grid_curves(study: Study) -> None:
    curves, n = study.curves(), len(examples_of("grid", "synthetic", "validation"))
    show("Validation by mask and step", curves.apply(by_factor).groupby("M").mean())
    before, after = curves[900], curves[1200]
    rising = after - before > 2 * np.sqrt((before * (100 - before) + after * (100 - after)) / n)
    print(f"\nOf {len(curves)} runs, {rising.sum()} rose by two standard errors after step 900")
    stalled = curves[(before - curves[600]).abs().round(6) < 3]
    jumps = (stalled[1200] - stalled[900]).round(6)
    print(f"{len(stalled)} moved under 3 points from step 600 to 900")
    print(f"{(jumps >= 10).sum()} of those then gained 10 or more")
    show("The largest such jump", curves.loc[[jumps.idxmax()]])


def grid_generalisation(study: Study) -> None:
    scores, queries = study.score("structure")
    long = queries["answer length"] > 4
    beside_rules("Larger tables", scores, queries)
    beside_rules("Answers of up to four values", scores, queries[~long])
    beside_rules("Longer answers", scores, queries[long])
    beside_rules("Consistency", *study.score("consistency"))
    scores, queries = study.score("compositional")
    beside_rules("Compositional", scores, queries)
    beside_rules("Where LIMIT cuts the matches", scores, queries[queries["limit cuts matches"]])


def llm(study: Study) -> None:
    for test_set in ("larger", "in_domain"):
        scores, queries = study.score(test_set)
        beside_rules(test_set, scores, queries)
        seeds = scores.mean(axis=1).unstack("seed")
        show("By seed", seeds.assign(mean=seeds.mean(axis=1)))

    def pooled(table: pd.DataFrame) -> pd.DataFrame:
        return table.apply(by_factor).groupby(["M", "PE"]).mean()

    side = queries["side"].map({-1: "left", 0: "in", 1: "right"})
    show("In domain, where the answer lies from the condition's column", side.value_counts())
    show("Accuracy there", pooled(scores.T.groupby(side).mean().T))
    show("The rules there", queries[SQL_RULES].groupby(side).mean().T)
    show("Validation by step", pooled(study.curves()))
    plain, shuffled = (
        study.predictions(name).map(sorted) for name in ("in_domain", "rows_shuffled")
    )
    changed = 100 * (plain != shuffled).mean(axis=1)
    show("Answers that a shuffle of rows changes", changed.groupby("encoding").mean())
    tokens = study.predictions("in_domain", "input_tokens").mean(axis=1)
    show("Tokens", by_factor(tokens).groupby("T").mean())


def rules_alone(preset: str, names: list[str]) -> None:
    """Print the rules' scores for a study whose predictions are not stored."""
    scores = {n: describe(examples_of(preset, "synthetic", n))[SQL_RULES].mean() for n in names}
    show(f"The rules on the {preset} study's generated tables", pd.DataFrame(scores))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--wikisql", metavar="ARCHIVE", help="also score word overlap on this")
    wikisql = parser.parse_args().wikisql

    print("# grid")
    grid = Study("grid", "synthetic")
    grid_in_domain(grid)
    grid_curves(grid)
    grid_generalisation(grid)
    print("\n# llm")
    llm(Study("llm", "lookups"))
    print("\n# quick and real")
    rules_alone("quick", ["in_domain", "structure", "consistency", "compositional"])
    rules_alone("real", ["validation", "in_domain", "structure"])
    for name in ("validation", "wikisql") if wikisql else ():
        examples = examples_of("real", "wikisql", name, wikisql)
        right = [same(word_overlap(e.table, e.question), e.answers) for e in examples]
        print(f"Word overlap on {name}, {len(right)} questions: {100 * np.mean(right):.1f}")


if __name__ == "__main__":
    main()
