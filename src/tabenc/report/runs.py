"""The table of runs that ends the page."""

from typing import Any

import pandas as pd

from tabenc.analysis import roles
from tabenc.analysis.accuracy import with_all
from tabenc.analysis.analysed_study import AnalysedStudy
from tabenc.encoding.grid import FACTORS
from tabenc.figures.drawn import number
from tabenc.report.side_by_side import names_of
from tabenc.scoring.improving import PLATEAU, RISING
from tabenc.scoring.scored_study import FINISHED, RUN, where


def run_table(results: AnalysedStudy) -> dict[str, Any]:
    """A row for each score, and one for each run that has none. Empty columns are left out.

    Each row starts with its encoding's code and other names. The score follows closely, so that a
    phone shows both.
    """
    shared = results.runs.columns.intersection(results.scores.columns).difference(RUN)
    table = results.runs.merge(_with_all(results).drop(columns=shared), "left", RUN)
    table["status"] = table["status"].mask(
        (table["status"] == FINISHED) & (table["stopped"] == "patience"), "stopped early"
    )
    table["status"] = table["status"].mask(
        table["convergence"].isin([RISING, PLATEAU]), table["convergence"]
    )
    columns = {
        **({"experiment": ("Experiment", "")} if len(results.study.experiments) > 1 else {}),
        **{factor: (factor, "") for factor in results.factors()[len(FACTORS) :]},
        "seed": ("Seed", ".0f"),
        "test_set": ("Test set", ""),
        "accuracy": ("Accuracy", ".1f"),
        "metric": ("Metric", ""),
        "status": ("Status", ""),
        "shortcut": ("Shortcut", ".1f"),
        "hard_accuracy": ("On hard", ".1f"),
        "limit_baseline": ("Ignore-LIMIT", ".1f"),
        "changed": ("Changed", ".1f"),
        "n": ("Examples", ".0f"),
        "shortened": ("Shortened", ".0f"),
        "cut_answers": ("Cut", ".0f"),
        "unread_answers": ("Unread", ".0f"),
        "leaked": ("Leaked", ".0f"),
        "mean_tokens": ("Tokens", ".0f"),
        "steps_taken": ("Steps", ".0f"),
        "training_seconds": ("Seconds", ".0f"),
    }
    columns = {name: column for name, column in columns.items() if table[name].notna().any()}
    for rare in ("unread_answers", "leaked"):
        if not table[rare].any():
            columns.pop(rare, None)
    cells = [
        ["" if pd.isna(value) else number(value, form) if form else value for value in table[name]]
        for name, (_, form) in columns.items()
    ]
    header = [{"label": label, "numeric": bool(form)} for label, form in columns.values()]
    models = list(zip(table["experiment"], table["encoding"], strict=True))
    names = {model: names_of(results, *model) for model in set(models)}
    rows = zip(models, zip(*cells, strict=True), strict=True)
    return {"header": header, "rows": [(model[1], names[model], row) for model, row in rows]}


def _with_all(results: AnalysedStudy) -> pd.DataFrame:
    """The scores, with each run's on ALL beside the mean of its parts' shortcuts."""
    scores = with_all(results)
    means = scores["test_set"] == roles.ALL
    for (name, metric), own in scores[means].groupby(["experiment", "metric"]):
        parts = roles.parts_of_all(results.study.experiments[name])
        sets = where(scores, experiment=name, metric=metric).groupby("test_set")["shortcut"]
        scores.loc[own.index, "shortcut"] = sets.first()[parts].mean()
    return scores
