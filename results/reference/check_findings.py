"""Print the figures that the READMEs give for the published studies.

tabenc only makes the test examples again. The scoring and the rules are written beside this script,
which stops if a run's accuracy, or a shortcut, differs from the one in its study's scores.csv.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from authors_sets import sets_of
from simple_rules import same, word_overlap
from statsmodels.formula.api import ols
from statsmodels.stats.anova import anova_lm
from stored_runs import DECOY_RULES, SQL_RULES, TAUGHT_RULES, Study, describe, examples_of

FACTORS = ["T", "M", "PE", "B", "E"]
LONGEST_WITH_DECOYS = 3  # values in a training answer: of four rows, a decoy takes one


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


def by_seed(scores: pd.DataFrame) -> pd.DataFrame:
    """Each encoding's accuracy with each seed, and their mean."""
    seeds = scores.mean(axis=1).unstack("seed")
    return seeds.assign(mean=seeds.mean(axis=1))


def by_kind(scores: pd.DataFrame, kinds: pd.Series) -> pd.DataFrame:
    """Each encoding's accuracy on each kind of example, and the number of those examples."""
    accuracies = scores.groupby("encoding").mean().T.groupby(kinds).mean().T
    accuracies.loc["examples"] = kinds.value_counts()
    return accuracies


def steps_to(threshold: float, curves: pd.DataFrame) -> pd.Series:
    """Each run's first step with that validation accuracy, or infinity."""
    passed = curves >= threshold
    return passed.idxmax(axis=1).where(passed.any(axis=1), np.inf)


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
    curves = study.curves()
    show("The best validation", curves.max(axis=1).unstack("seed"))
    show("Steps to 80%", steps_to(80, curves).unstack("seed"))
    for test_set in ("in_domain", "taller", "wider", "no_decoys"):
        scores, queries = study.score(test_set)
        show(f"{test_set}, {len(queries)} examples", by_seed(scores))
        show("The rules", queries[DECOY_RULES].mean())
        several = scores.loc[:, queries["answer length"] > 1]
        if not several.empty:
            best = several.mean(axis=1).max()
            print(f"{several.shape[1]} answers have several values; at best {best}")
        side = queries["side"].map({-1: "left", 0: "in", 1: "right"})
        show("By where the answer lies from the condition's column", by_kind(scores, side))
        if test_set == "wider":
            beyond = queries["last named column"] > 4  # training tables have four
            show("By whether the query names a fifth or sixth column", by_kind(scores, beyond))


def ability(study: Study) -> None:
    curves = study.curves()
    runs = pd.DataFrame({"at 100": curves.max(axis=1) == 100, "steps to 90": steps_to(90, curves)})
    by_encoding = runs.groupby("encoding").agg({"at 100": "sum", "steps to 90": "median"})
    show("Runs that answer all of validation, and the median steps to 90%", by_encoding)

    accuracies, rules = {}, {}
    for test_set in ("decoys", "rows_6", "rows_12", "columns_6", "longer_answers"):
        scores, queries = study.score(test_set)
        parts = {test_set: queries}
        if test_set == "longer_answers":
            long = queries["answer length"] > LONGEST_WITH_DECOYS
            parts = {"shorter": queries[~long], "longer": queries[long]}
        if test_set in ("rows_12", "longer_answers"):
            lengths = queries["answer length"]
            by_length = by_kind(scores, lengths)
            rules_by_length = queries[study.rules].groupby(lengths).mean()
            by_length.loc["the best rule"] = rules_by_length.max(axis=1)
            show(f"{test_set}, by the number of values in the answer", by_length)
        for name, part in parts.items():
            accuracies[f"{name} ({len(part)})"] = scores[part.index].mean(axis=1)
            rules[name] = part[DECOY_RULES].mean()
    by_run = pd.DataFrame(accuracies)
    show("Mean accuracy", by_run.groupby("encoding").mean())
    show("The best run", by_run.max())
    show("The rules", pd.DataFrame(rules))
    tapas = "T0-M0-TPE-B0-E1"
    for encoding in ("T0-M1-TPE-B0-E1", "T0-M1-CPE-B0-E0"):
        gaps = by_run.loc[encoding] - by_run.loc[tapas]
        show(f"{encoding} minus TAPAS, by seed", pd.concat([gaps, gaps.agg(["mean"])]))


def rules_alone(preset: str, names: list[str]) -> None:
    """Print the rules' scores for a study whose predictions are not stored."""
    scores = {n: describe(examples_of(preset, "synthetic", n))[SQL_RULES].mean() for n in names}
    show(f"The rules on the {preset} study's generated tables", pd.DataFrame(scores))


def relations(authors: Path | None) -> None:
    ours = ["in_domain", "structure", "consistency", "compositional", "decoys"]
    ours += [f"rows_{rows}" for rows in (16, 32, 64, 128)]
    sets = {name: examples_of("relations", "biases", name) for name in ours}
    sets |= {f"authors_{name}": own for name, own in sets_of(authors).items()} if authors else {}
    tall = {name: examples_of("relations", "longer", name) for name in ("decoys_32", "decoys_128")}
    for experiment in ("biases", "generating", "longer", "few_values"):
        sets |= tall if experiment == "longer" else {}  # it and the next have these too
        study = Study("relations", experiment)
        runs = pd.DataFrame({name: study.verdicts(name, sets[name]).mean(axis=1) for name in sets})
        by_bias = runs.groupby(lambda run: run[0].split("-")[3])
        show(f"{experiment}: the mean of the seeds", by_bias.mean().T)
        show("The worst seed", by_bias.min().T)
    show("tabenc's shortcut", pd.Series({x: study.recorded(x)["shortcut"].iloc[0] for x in sets}))
    rules = {x: describe(sets[x])[DECOY_RULES].mean() for x in ("decoys", *tall)}
    show("The rules on decoys", pd.DataFrame(rules))


def selecting_on_wikisql(archive: str) -> None:
    for experiment in ("cells", "comparing", "answers", "cells_briefly", "minilm"):
        examples = examples_of("wikisql", experiment, "wikisql", archive)
        # This script's `same` does not know every spelling of a number that tabenc's metric does.
        scores = Study("wikisql", experiment).verdicts("wikisql", examples, points=0.3)
        overlap = [100 * same(word_overlap(e.table, e.question), e.answers) for e in examples]
        show(f"{experiment}, {len(examples)} questions", by_seed(scores))
        print(f"Word overlap: {np.mean(overlap):.1f}")
        if experiment == "cells":
            both = pd.DataFrame({"the model": scores.mean().to_numpy(), "word overlap": overlap})
            for part, members in {
                "Has an aggregate": [e.selection.operation != "none" for e in examples],
                "Has over 20 rows": [len(e.table.rows) > 20 for e in examples],
            }.items():
                groups = both.groupby(np.array(members))
                show(part, groups.mean().assign(questions=groups.size()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--wikisql", metavar="ARCHIVE", help="also score the studies of WikiSQL")
    parser.add_argument("--authors", metavar="FOLDER", type=Path, help="as for authors_sets.py")
    arguments = parser.parse_args()
    wikisql = arguments.wikisql

    print("# relations")
    relations(arguments.authors)
    print("\n# ability")
    ability(Study("ability", "lookups", TAUGHT_RULES))
    print("\n# grid")
    grid = Study("grid", "synthetic")
    grid_in_domain(grid)
    grid_curves(grid)
    grid_generalisation(grid)
    print("\n# llm")
    llm(Study("llm", "every_row"))
    print("\n# real")
    rules_alone("real", ["validation", "in_domain", "structure"])
    for name in ("validation", "wikisql") if wikisql else ():
        examples = examples_of("real", "wikisql", name, wikisql)
        right = [same(word_overlap(e.table, e.question), e.answers) for e in examples]
        print(f"Word overlap on {name}, {len(right)} questions: {100 * np.mean(right):.1f}")
    if wikisql:
        print("\n# wikisql")
        selecting_on_wikisql(wikisql)


if __name__ == "__main__":
    main()
