"""The top of the report: what was run, the warnings, and the main findings."""

from typing import Any

import pandas as pd

from tabenc.analysis import easy_sets
from tabenc.analysis.analysed_study import AnalysedStudy, Place
from tabenc.analysis.intervals import ALPHA
from tabenc.figures import scale
from tabenc.figures.drawn import bounds, p_value, spaced
from tabenc.figures.intervals import over
from tabenc.figures.variance import term_name
from tabenc.report import terms
from tabenc.report.finding import failures_of_the_best, finding
from tabenc.report.speed_or_ability import speed_or_ability
from tabenc.scoring.improving import RISING
from tabenc.scoring.scale import scaled_down
from tabenc.scoring.scored_study import DIVERGED, MISSING, where

SHOWN = 5
Rows = list[dict[str, Any]]


def experiments(results: AnalysedStudy) -> Rows:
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


def caveats(results: AnalysedStudy) -> dict[str, Any]:
    """The caveats to show above the results, such as missing runs and leaked examples."""

    def listed(runs: pd.DataFrame) -> list[str]:
        return [f"{run.experiment}/{run.label}/seed{run.seed}" for run in runs.itertuples()]

    runs = results.runs
    return {
        "planned": len(runs),
        "missing": listed(where(runs, status=MISSING)),
        "diverged": listed(where(runs, status=DIVERGED)),
        "accepted": listed(runs[runs["accepted"] > 0]),
        "improving": listed(where(runs, convergence=RISING)),
        "shortened": scale.largest_share(results.scores, "shortened"),
        "leaked": scale.largest_share(results.scores, "leaked"),
        "unread": scale.largest_share(results.scores, "unread_answers"),
        "cut": scale.largest_share(results.scores, "cut_answers"),
    }


def mixtures(results: AnalysedStudy) -> Rows:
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


def unlearnt(results: AnalysedStudy) -> Rows:
    """The experiments in which nothing has learnt or the runs are too few, with their figures."""
    rows = []
    for name in results.sizes():
        if not results.learnt(name) or results.seeds_lacking(name):
            place = results.learnt_on(name)
            best = results.at("accuracies", place).iloc[0]
            rule = where(results.scores, experiment=name, test_set=place[1])["shortcut_rule"]
            trained = where(results.runs, experiment=name)["steps_taken"].any()
            facts = {"rule": rule.iloc[0], "trained": trained}
            facts["headline"] = results.nothing_learnt(name)
            facts["failures"] = failures_of_the_best(results, name)
            facts["too_easy"] = place[1] in easy_sets.too_easy(results, name)
            facts["speed"] = " ".join(speed_or_ability(results, name))
            rows.append(best.to_dict() | facts | {"seeds_lacking": results.seeds_lacking(name)})
    return rows


def too_easy(results: AnalysedStudy) -> dict[str, str]:
    """For each experiment with test sets that a shortcut nearly solves, the words that say so."""
    warnings = {name: easy_sets.warning(results, name) for name in results.sizes()}
    return {name: words for name, words in warnings.items() if words}


def _headlines_of_learnt_tasks(results: AnalysedStudy) -> list[Place]:
    """The headline test sets of the experiments in which some encoding has learnt the task.

    If none has learnt it, naming a best encoding or an important factor would mislead.
    """
    sound = [n for n in results.sizes() if results.learnt(n) and not results.seeds_lacking(n)]
    main = [name for name in results.main_experiments() if name in sound]
    return list(map(results.headline, main or sound))


def leaders(results: AnalysedStudy) -> Rows:
    cards = []
    for place in _headlines_of_learnt_tasks(results):
        ranking = results.at("accuracies", place)
        rows = [
            row._asdict()
            | {"name": results.published_name(place[0], row.encoding), "bounds": bounds(row)}
            | {"variant": spaced(row.variant)}
            for row in ranking.head(SHOWN).itertuples()
        ]
        cards.append(
            {"label": results.label(place), "rows": rows}
            | {"experiment": place[0], "f1": results.metric(place[0]) == "f1"}
            | {"finding": finding(results, place)}
            | {"shortcut": results.shortcut(place), "over": over(results, ranking)}
        )
    return cards


def factors(results: AnalysedStudy) -> Rows:
    cards = []
    for place in _headlines_of_learnt_tasks(results):
        table = results.at("anova", place).dropna(subset="eta2")
        rows = [
            {
                "term": term_name(row.term),
                "meaning": terms.FACTOR_NAMES.get(row.term),
                "eta2": row.eta2,
            }
            | {"p": p_value(row.p_holm), "found": row.p_holm <= ALPHA}
            for row in table.sort_values("eta2", ascending=False).head(SHOWN).itertuples()
        ]
        cards.append({"label": results.label(place), "rows": rows})
    return cards


def key(results: AnalysedStudy) -> dict[str, Any]:
    """The meaning of each level, test set and metric that the study has."""
    experiments = results.study.experiments
    metrics = dict.fromkeys(name for one in experiments.values() for name in one.metrics)
    return {
        "factors": [
            (f"{factor}, the {terms.FACTOR_NAMES[factor]}", levels)
            for factor, levels in terms.used_levels(results).items()
        ],
        "sets": [
            (results.label(place), terms.set_in_words(results, place))
            for place in results.places(list(experiments))
        ],
        "metrics": [(name, terms.metric_in_words(name)) for name in metrics],
    }
