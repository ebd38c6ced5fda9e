"""What the page shows besides the figures and tables: its first screen, and the runs."""

from typing import Any

import pandas as pd

from tabenc.analysis import roles
from tabenc.analysis.claims import NOT_TESTED
from tabenc.analysis.intervals import ALPHA
from tabenc.analysis.stored import Place, Results
from tabenc.encoding.grid import FACTORS
from tabenc.figures import scale
from tabenc.figures.drawn import bounds, number, p_value, spaced
from tabenc.figures.ranking import NAMES
from tabenc.figures.style import palette
from tabenc.figures.variance import term_name
from tabenc.scoring.scale import scaled_down
from tabenc.scoring.stored import DIVERGED, FINISHED, MISSING, RUN, where

SHOWN = 5
MEANINGS = {
    "T": "special tokens",
    "M": "mask",
    "PE": "positions",
    "B": "bias",
    "E": "embeddings",
}
Rows = list[dict[str, Any]]


def experiments(results: Results) -> Rows:
    rows = []
    for name, experiment in results.study.experiments.items():
        runs = where(results.runs, experiment=name)
        encodings = scale.count(runs["encoding"].nunique(), "encoding")
        facts = [encodings, *scale.facts(results, name)]
        rows.append(
            {
                "name": name,
                "facts": facts,
                "small": scaled_down(experiment, results.study.experiments),
            }
        )
    return rows


def absent(results: Results) -> dict[str, Any]:
    """What a reader must know before trusting any number."""

    def listed(runs: pd.DataFrame) -> list[str]:
        return [f"{run.experiment}/{run.label}/seed{run.seed}" for run in runs.itertuples()]

    def largest_share(column: str) -> float:
        scores = results.scores[results.scores[column] > 0]
        return (100 * scores[column] / scores["n"]).max() if len(scores) else 0

    runs = results.runs
    return {
        "planned": len(runs),
        "missing": listed(where(runs, status=MISSING)),
        "diverged": listed(where(runs, status=DIVERGED)),
        "accepted": listed(runs[runs["accepted"] > 0]),
        "improving": listed(where(runs, still_improving=True)),
        "shortened": largest_share("shortened"),
        "leaked": largest_share("leaked"),
        "unread": largest_share("unread_answers"),
        "cut": largest_share("cut_answers"),
    }


def mixtures(results: Results) -> Rows:
    """The experiments whose runs differ in precision or in hardware, with the runs of each kind."""
    rows = []
    for name in results.study.experiments:
        runs = where(results.runs, experiment=name)
        for column in ("precision", "hardware"):
            kinds = runs[column].dropna().astype(str).str.split(" + ", regex=False).explode()
            if len(counts := kinds.value_counts()) > 1:
                listed = ", ".join(
                    f"{kind} ({scale.count(n, 'run')})" for kind, n in counts.items()
                )
                rows.append({"experiment": name, "of": column, "kinds": listed})
    return rows


def unlearnt(results: Results) -> Rows:
    """The experiments in which no encoding has learnt, with the figures that show it."""
    rows = []
    for name in results.sizes():
        if not results.learnt(name):
            place = name, roles.learnt_on(results.study.experiments[name])
            best = results.at("accuracies", place).iloc[0]
            rule = where(results.scores, experiment=name, test_set=place[1])["shortcut_rule"]
            trained = where(results.runs, experiment=name)["steps_taken"].any()
            rows.append(best.to_dict() | {"rule": rule.iloc[0], "trained": trained})
    return rows


def _headlines_that_count(results: Results) -> list[Place]:
    """Where nothing was learnt, no encoding is the best and no factor matters."""
    return [place for place in results.headlines() if results.learnt(place[0])]


def leaders(results: Results) -> Rows:
    cards, colours = [], palette(results)
    for place in _headlines_that_count(results):
        ranking = results.at("accuracies", place)
        rows = [
            row._asdict()
            | {"name": NAMES.get(row.encoding), "bounds": bounds(row), "colour": colours[row.M]}
            | {"variant": spaced(row.variant)}
            for row in ranking.head(SHOWN).itertuples()
        ]
        cards.append(
            {"label": results.label(place), "rows": rows, "of": len(ranking)}
            | {"learnt": len(results.learnt(place[0])), "shortcut": results.shortcut(place)}
            | {"resampled": " or ".join(sorted({row["resampled"] for row in rows}))}
            | {"close": int((ranking["high"] >= ranking["low"].iloc[0]).sum()) - 1}
        )
    return cards


def factors(results: Results) -> Rows:
    cards = []
    for place in _headlines_that_count(results):
        table = results.at("anova", place).dropna(subset="eta2")
        rows = [
            {"term": term_name(row.term), "meaning": MEANINGS.get(row.term), "eta2": row.eta2}
            | {"p": p_value(row.p_holm), "found": row.p_holm <= ALPHA}
            for row in table.sort_values("eta2", ascending=False).head(SHOWN).itertuples()
        ]
        cards.append({"label": results.label(place), "rows": rows})
    return cards


def claims(results: Results) -> Rows:
    return [
        row._asdict()
        | {"place": "" if pd.isna(row.test_set) else results.label((row.experiment, row.test_set))}
        for row in sorted(results["claims"].itertuples(), key=lambda row: row.verdict == NOT_TESTED)
    ]


def runs(results: Results) -> dict[str, Any]:
    """A row for each score, and one for each run that has none. Empty columns are left out."""
    shared = results.runs.columns.intersection(results.scores.columns).difference(RUN)
    table = results.runs.merge(results.scores.drop(columns=shared), "left", RUN)
    table["status"] = table["status"].mask(
        (table["status"] == FINISHED) & (table["stopped"] == "patience"), "stopped early"
    )
    table["status"] = table["status"].mask(table["still_improving"].eq(True), "still improving")
    columns = {
        "experiment": ("Experiment", ""),
        "encoding": ("Encoding", ""),
        **{factor: (factor, "") for factor in results.factors()[len(FACTORS) :]},
        "seed": ("Seed", ".0f"),
        "status": ("Status", ""),
        "test_set": ("Test set", ""),
        "metric": ("Metric", ""),
        "accuracy": ("Accuracy", ".1f"),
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
    return {"header": header, "rows": list(zip(*cells, strict=True))}
