"""Each encoding's accuracy with its interval: overall, and on parts of a test set."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from tabenc.analysis import intervals, luck, roles
from tabenc.analysis.comparisons import Comparisons
from tabenc.analysis.intervals import ALPHA
from tabenc.scoring.improving import RISING
from tabenc.scoring.scored_study import MODEL, ScoredStudy, stack, where

INTERVAL = ["value", "low", "high", "resampled", "units"]
ESTIMATE = [*MODEL, "seeds", *INTERVAL, "n"]
BESIDE = ["shortened", "limit_baseline", "shortcut", "hard_accuracy", "hard_n", "still_improving"]
BREAKDOWN = ["facet", "group", "series", "n", *INTERVAL]
BY_SIZE = ["rows", "columns", "n", *INTERVAL, "shortcut"]
BEST, SHORTCUT = "best encoding", "shortcut"
SIZE_BINS = np.array([1, 4, 6, 8, 12, 16, 24, 32, 64, 128, 256])
MAX_SIZES = 12


def with_all(scored: ScoredStudy) -> pd.DataFrame:
    """The scores, with the test set ALL added for each run that was scored on its three parts."""
    frames = [scored.scores]
    for name, experiment in scored.study.experiments.items():
        if not (parts := roles.parts_of_all(experiment)):
            continue
        scores = where(scored.scores, experiment=name)
        keys = ["experiment", *MODEL, *scored.factors(name), "seed", "metric"]
        runs = scores[scores["test_set"].isin(parts)].groupby(keys, sort=False)
        means = runs.agg({"accuracy": "mean", "n": "sum", "shortened": "sum"})
        frames.append(means[runs.size() == len(parts)].reset_index().assign(test_set=roles.ALL))
    return stack(frames)


def accuracies(
    scores: pd.DataFrame, parts: Sequence[str], factors: Sequence[str], compared: Comparisons
) -> pd.DataFrame:
    """Each model's accuracy with its interval, and the figures that are needed to judge it.

    Those are the columns of BESIDE, such as the shortcut and the accuracy on hard examples.
    """
    models = compared.runs.table[[*MODEL, *factors]].drop_duplicates("label")
    found = _best_first(models.assign(seeds=compared.runs.seeds, **of_compared(compared)))
    found["n"], scores = sum(compared.sizes), scores[scores["test_set"].isin(parts)]
    sets, labels = scores.groupby("test_set"), found["label"]
    shortened = scores.groupby(["label", "test_set"])["shortened"].max().groupby(level=0).sum()
    hard = scores.groupby(["label", "test_set"])["hard_accuracy"].mean().unstack()
    counts = sets["hard_n"].first().loc[lambda n: n > 0]
    pooled = (hard[counts.index] * counts).sum(axis=1, skipna=False) / counts.sum()
    return found.assign(
        shortened=labels.map(shortened),
        limit_baseline=scores["limit_baseline"].max() if len(parts) == 1 else np.nan,
        shortcut=sets["shortcut"].first().mean(),
        hard_accuracy=labels.map(pooled),
        hard_n=counts.sum(),
        still_improving=labels.isin(where(scores, convergence=RISING)["label"]),
    )


def estimates(
    scores: pd.DataFrame,
    parts: Sequence[str],
    factors: Sequence[str],
    response: str = "accuracy",
    untrained: Collection[str] = (),
) -> pd.DataFrame:
    """Each model's mean over its seeds and the test sets `parts`, with its interval; best first.

    `scores` has a row for each run and test set: MODEL, `factors`, seed, test_set, n and the
    response. Give it every model of the experiment, since their luck is pooled. `untrained` is what
    `comparisons.untrained` returns.
    """
    scores = scores[scores["test_set"].isin(parts)]
    sizes = scores.groupby("test_set")["n"].first()
    levels = scores[[*MODEL, *factors]].drop_duplicates()
    table = scores.pivot(index=["label", "seed"], columns="test_set", values=response).dropna()
    if table.empty:
        return levels.iloc[:0].reindex(columns=[*levels, *ESTIMATE[len(MODEL) :]])
    runs = luck.Runs(table.index.to_frame(index=False).merge(levels, "left"), factors, untrained)
    found = pd.DataFrame(
        {"label": runs.labels, "seeds": runs.seeds}
        | of_labels(runs, table[sizes.index].to_numpy(float), sizes.tolist())
    )
    return _best_first(levels.merge(found.assign(n=sizes.sum()), on="label"))


def _best_first(models: pd.DataFrame) -> pd.DataFrame:
    return models.sort_values(["value", "label"], ascending=[False, True], ignore_index=True)


def of_compared(compared: Comparisons, alpha: float = ALPHA) -> dict[str, np.ndarray]:
    """INTERVAL for each label, with its examples clustered by table."""
    return of_labels(compared.runs, compared.by_set, compared.sizes, alpha, compared.design_effects)


def of_labels(
    runs: luck.Runs,
    percent: np.ndarray,
    sizes: Sequence[int],
    alpha: float = ALPHA,
    design_effects: Sequence[np.ndarray] | None = None,
) -> dict[str, np.ndarray]:
    """INTERVAL for each label of the runs. `percent` is runs by test sets of these sizes."""
    means = (runs.means @ percent).clip(0, 100)
    worth = np.divide(np.reshape(sizes, (-1, 1)), design_effects or 1)  # as independent examples
    sets = [intervals.of_accuracies(own, n, alpha) for own, n in zip(means.T, worth, strict=True)]
    reach = runs.luck(percent.mean(axis=1)).of_means(runs.means, alpha)
    reach, over = reach.plus(intervals.mean_of_sets(sets)), runs.resampled(runs.means)
    units = np.where(over == luck.EXAMPLES, sum(sizes), runs.seeds)
    return reach.around(means.mean(axis=1), 0, 100) | {"resampled": over, "units": units}


def breakdown(compared: Comparisons, ranking: pd.DataFrame) -> pd.DataFrame:
    """Accuracy by template and table size, for the best encoding, the shortcut and each mask."""
    (outcomes,) = compared.sets
    correct, labels = outcomes["correct"], outcomes["label"]
    series = {SHORTCUT: outcomes["shortcut"]} | {
        mask: np.mean([correct[labels == name].mean(axis=0) for name in names], axis=0)
        for mask, names in ranking.groupby("M")["label"]
    }
    rows: list[dict[str, Any]] = []
    for facet in ("template", "rows", "columns"):
        for group, members in _groups(outcomes[facet]):
            place = {"facet": facet, "group": group, "n": int(members.sum())}
            best = _on_some(compared, members, ranking["label"].iloc[0])
            rows.append(place | {"series": BEST} | best)
            rows += [
                place | {"series": name, "value": 100 * share[members].mean()}
                for name, share in series.items()
            ]
    return pd.DataFrame(rows, columns=BREAKDOWN)


def by_size(compared: Comparisons, label: str) -> pd.DataFrame:
    """One encoding's accuracy for each number of rows and of columns."""
    (outcomes,) = compared.sets
    sizes = pd.DataFrame({"rows": outcomes["rows"], "columns": outcomes["columns"]})
    rows = [
        {"rows": size[0], "columns": size[1], "n": len(members)}
        | _on_some(compared, members, label)
        | {"shortcut": 100 * outcomes["shortcut"][members].mean()}
        for size, members in sizes.groupby(["rows", "columns"]).indices.items()
    ]
    return pd.DataFrame(rows, columns=BY_SIZE)


def _on_some(compared: Comparisons, members: np.ndarray, label: str) -> dict[str, Any]:
    """INTERVAL for one label, on some of a test set's examples."""
    found = of_compared(compared.on(members))
    return {name: column[compared.runs.labels.index(label)] for name, column in found.items()}


def _groups(values: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    distinct = np.unique(values)
    if values.dtype.kind == "U":
        if distinct.tolist() != [""]:
            yield from ((name or "other", values == name) for name in distinct.tolist())
    elif len(distinct) <= MAX_SIZES:
        yield from ((str(size), values == size) for size in distinct)
    else:
        bins = np.digitize(values, SIZE_BINS)
        for number in np.unique(bins):
            low, high = values[bins == number].min(), values[bins == number].max()
            yield str(low) if low == high else f"{low}–{high}", bins == number
