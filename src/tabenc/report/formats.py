"""The first screen's words on formats, on tables that lost rows, and on other systems."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from tabenc.analysis.analysed_study import AnalysedStudy
from tabenc.analysis.intervals import ALPHA
from tabenc.core.words import listed
from tabenc.figures.baselines import lead_in_words
from tabenc.figures.drawn import bounds, estimate, number, spaced
from tabenc.figures.scale import count
from tabenc.scoring.scored_study import WHOLE, where


def of_untrained_models(results: AnalysedStudy) -> list[dict[str, Any]]:
    """A card for each experiment that compares levels of T on a model that is not trained."""
    cards = []
    for name in results.sizes():
        place = results.headline(name)
        pairs = where(results.at("contrasts", place), factor="T").dropna(subset="p_holm")
        if pairs.empty or not results.study.experiments[name].trains_nothing:
            continue
        scores = where(results.scores, experiment=name, test_set=place[1])
        scores = where(scores, metric=results.metric(name)).set_index("label")
        rows = [
            {"label": spaced(row.label), "value": row.value, "bounds": bounds(row)}
            | {"tokens": number(scores.loc[row.label, "mean_tokens"], ",.0f")}
            | {"unread": scores.loc[row.label, "unread_answers"]}
            for row in results.at("accuracies", place).itertuples()
        ]
        cards.append(
            {"experiment": name, "test_set": place[1], "rows": rows}
            | {"n": scores["n"].iloc[0], "shortcut": results.shortcut(place)}
            | _clear_differences(pairs)
        )
    return cards


def _clear_differences(pairs: pd.DataFrame) -> dict[str, str]:
    clear = pairs[pairs["p_holm"] <= ALPHA]
    if clear.empty:
        widest = max(pairs["high"].max(), -pairs["low"].min())
        return {
            "headline": "No difference between the formats is clear.",
            "details": f"These examples do not rule out one of up to {widest:.0f} points.",
        }
    worse_than: dict[str, list[str]] = {}
    for row in clear.sort_values("value", key=lambda gaps: -gaps.abs()).itertuples():
        better, worse = (row.first, row.second) if row.value > 0 else (row.second, row.first)
        worse_than.setdefault(better, []).append(f"{worse} (by {abs(row.value):.1f} points)")
    clauses = (f"{better} is above {listed(worse)}" for better, worse in worse_than.items())
    verb, every = "is" if len(clear) == 1 else "are", count(len(pairs), "difference")
    return {
        "headline": f"Of {every} between formats, {len(clear)} {verb} clear.",
        "details": f"{'; '.join(clauses)}. That allows for the number of comparisons.",
    }


def lost_rows(results: AnalysedStudy) -> Iterator[str]:
    """For each test set on which levels of T lost rows, what they are compared on instead."""
    for name in results.sizes():
        for test_set, whole in results.read_whole(name).items():
            label = results.label((name, test_set))
            n = where(results.scores, experiment=name, test_set=test_set)["n"].iloc[0]
            yield (
                f"Levels of T are compared on the {whole:,} of the {n:,.0f} examples of {label} "
                f"that each of them read whole. That set is called {test_set}{WHOLE}."
                if whole
                else f"No example of {label} was read whole by every level of T, so it cannot "
                "compare them, and its ranking may come from the lost rows. Raise max_tokens."
            )


def beside_baselines(results: AnalysedStudy) -> Iterator[str]:
    """For each other system, its accuracy, and how far the first encoding is from it."""
    for name in results.sizes():
        own = where(results["baselines"], experiment=name)
        for baseline, rows in own.groupby("baseline", sort=False):
            headline = results.headline(name)[1]
            test_set = (
                headline if (rows["test_set"] == headline).any() else rows["test_set"].iloc[0]
            )
            best = results.at("accuracies", (name, test_set))["label"].iloc[0]
            row = next(where(rows, test_set=test_set, label=best).itertuples())
            yield (
                f"On {results.label((name, test_set))}, {baseline} scores {estimate(row)}. The "
                f"highest encoding, {spaced(best)}, minus that is {lead_in_words(row)} points."
            )
