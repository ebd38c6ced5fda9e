"""The encodings of each experiment on all its test sets: as a table, and for the pair picker."""

from base64 import b64encode
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tabenc.analysis.analysed_study import AnalysedStudy, Place
from tabenc.analysis.claims import TOO_FEW_SEEDS
from tabenc.encoding.grid import PUBLISHED
from tabenc.figures.drawn import NONE, bounds, estimate, number, spaced
from tabenc.scoring.improving import RISING
from tabenc.scoring.scored_study import DIVERGED, FINISHED, MISSING, where

PUBLISHED_CODES = [str(encoding) for encoding in PUBLISHED.values()]
NO_NUMBER = -32768  # in the packed differences
# What the interval of a difference says, as the letters that compare.js reads.
FIRST_AHEAD, SECOND_AHEAD, NOT_CLEAR, NO_INTERVAL = "F", "S", "N", "?"


class Model(NamedTuple):
    """An encoding, with its variant if settings are swept."""

    label: str
    code: str
    variant: str
    names: list[str]
    caveat: str  # which of its runs have no score
    improving: bool
    scored: bool


def names_of(results: AnalysedStudy, experiment: str, encoding: str) -> list[str]:
    """The encoding's names other than its code: the user's label, and the published name."""
    published = results.published_name(experiment, encoding) or encoding
    names = results.study.analysis.display_name(encoding), published
    return [name for name in dict.fromkeys(names) if name != encoding]


def models_of(results: AnalysedStudy, experiment: str) -> list[Model]:
    """The experiment's models: the highest accuracy first, and those with no score last."""
    runs = where(results.runs, experiment=experiment)
    ranked = results.at("accuracies", results.headline(experiment))["label"].tolist()
    own = dict(list(runs.groupby("label", sort=False)))
    models = []
    for label in dict.fromkeys([*ranked, *runs["label"]]):
        statuses, run = own[label]["status"].tolist(), own[label].iloc[0]
        lost = [
            f"{statuses.count(status)} of {len(statuses)} runs {status}"
            for status in (MISSING, DIVERGED)
            if status in statuses
        ]
        models.append(
            Model(
                label,
                code=run["encoding"],
                variant=spaced(run["variant"]),
                names=names_of(results, experiment, run["encoding"]),
                caveat=", ".join(lost).replace("1 of 1 runs ", ""),
                improving=bool(own[label]["convergence"].eq(RISING).any()),
                scored=FINISHED in statuses,
            )
        )
    return models


def accuracy_tables(results: AnalysedStudy) -> list[dict[str, Any]]:
    """For each experiment, a row for each model, with its accuracy and interval on each set."""
    tables = []
    for name in results.sizes():
        places = results.places([name])
        cells = [
            {row.label: estimate(row) for row in results.at("accuracies", place).itertuples()}
            for place in places
        ]
        rows = [
            (model, [column.get(model.label, NONE).partition(" ")[::2] for column in cells])
            for model in models_of(results, name)
        ]
        for baseline in results.study.experiments[name].baselines:
            own = (where(results.at("baselines", place), baseline=baseline) for place in places)
            texts = (estimate(next(one.itertuples())) if len(one) else NONE for one in own)
            other = Model(baseline, baseline, "", [], "another system", False, True)
            rows.append((other, [text.partition(" ")[::2] for text in texts]))
        sets = [
            {"name": place[1], "shortcut": results.shortcut(place)}
            | {"baseline": results.baseline(place), "ranks": place == results.headline(name)}
            for place in places
        ]
        tables.append({"experiment": name, "sets": sets, "rows": rows})
    return tables


def comparisons(results: AnalysedStudy) -> list[dict[str, Any]]:
    """All that compare.js shows, for each experiment that has two models with a score."""
    found = []
    for name in dict.fromkeys([*results.main_experiments(), *results.sizes()]):
        if results.sizes()[name] < 2:
            continue
        ranked = models_of(results, name)
        models = sorted(ranked, key=lambda model: model.label)
        labels = pd.Index([model.label for model in models])
        learnt = bool(results.learnt(name))
        found.append(
            {
                "name": name,
                "measure": "F1" if results.metric(name) == "f1" else "Accuracy",
                "models": [model._asdict() for model in models],
                "pair": _first_pair(ranked if learnt else sorted(models, key=_published_first)),
                "learnt": learnt,
                "no_interval": _why_no_interval(results, name),
                "sets": [_test_set(results, place, labels) for place in results.places([name])],
            }
        )
    return found


def _first_pair(models: list[Model]) -> list[str]:
    """The first model that has a score, and the next published one, or else simply the next."""
    first, *others = (model for model in models if model.scored)
    published = (model for model in others if model.code in PUBLISHED_CODES)
    return [first.label, next(published, others[0]).label]


def _published_first(model: Model) -> int:
    """An order that owes nothing to the scores, for an experiment that has no leader."""
    return [*PUBLISHED_CODES, model.code].index(model.code)


def _why_no_interval(results: AnalysedStudy, experiment: str) -> str:
    seeds = results.seeds_lacking(experiment)
    return TOO_FEW_SEEDS.format(seeds) if seeds else ""


def _test_set(results: AnalysedStudy, place: Place, labels: pd.Index) -> dict[str, Any]:
    shortcut = results.shortcut(place)
    accuracies = {
        row.label: [number(row.value), bounds(row), bool(row.value > shortcut + 1e-9)]
        for row in results.at("accuracies", place).itertuples()
    }
    return {
        "name": place[1],
        "shortcut": number(shortcut),
        "accuracies": [accuracies.get(label) for label in labels],
        **_packed(results.at("comparisons", place), labels),
    }


def _packed(pairs: pd.DataFrame, labels: pd.Index) -> dict[str, str]:
    """The differences of all pairs in 9 characters each, since 120 models make 7,140 pairs.

    The pair of the models i > j has the place i (i - 1) / 2 + j, and holds i minus j. `differences`
    has its value and bounds in tenths of a point, as 16-bit integers in base 64. `readings` has its
    letter, which is taken from the bounds before they are rounded.
    """
    first, second = (labels.get_indexer(pairs[side]) for side in ("first", "second"))
    numbers = pairs[["value", "low", "high"]].to_numpy(float)
    numbers = np.where((first > second)[:, None], numbers, -numbers[:, [0, 2, 1]])
    later, earlier = np.maximum(first, second), np.minimum(first, second)
    table = np.full((len(labels) * (len(labels) - 1) // 2, 3), np.nan)
    table[later * (later - 1) // 2 + earlier] = numbers
    low, high = table[:, 1], table[:, 2]
    readings = np.select(
        [np.isnan(low), low > 0, high < 0], [NO_INTERVAL, FIRST_AHEAD, SECOND_AHEAD], NOT_CLEAR
    )
    # Python rounds as every table's numbers are rounded. NumPy would differ on a value like 0.15.
    tenths = np.rint([10 * round(value, 1) for value in table.ravel().tolist()])
    packed = np.nan_to_num(tenths, nan=NO_NUMBER).astype("<i2").tobytes()
    return {"differences": b64encode(packed).decode(), "readings": "".join(readings)}
