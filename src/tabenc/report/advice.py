"""The first screen's answer: which encoding to use, and how sure that is."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from tabenc.analysis.analysed_study import AnalysedStudy, Place
from tabenc.analysis.leader import MOST_SEEDS
from tabenc.figures.drawn import number, spaced
from tabenc.figures.scale import count
from tabenc.report.terms import in_words, set_in_words
from tabenc.scoring.scored_study import DIVERGED, where


def advice(results: AnalysedStudy, place: Place) -> dict[str, Any]:
    """The sentences that name the best encoding, its lead, and how certain that lead is."""
    ranking = results.at("accuracies", place)
    best, found = ranking.iloc[0], results.at("leaders", place).iloc[0]
    test_set = results.label(place).removesuffix(" (mean)")
    leads = (
        f"On {test_set} ({set_in_words(results, place)}) it scores "
        f"{number(best['value'])}%, which is {_points(found['lead'])} "
        f"{'above' if found['lead'] >= 0 else 'below'} the shortcut, the best of a few simple "
        "rules that do not do the task"
    )
    compared = pd.notna(found["next_best"])
    if compared:
        behind = f"{_points(found['gap'])} above" if found["gap"] > 1e-9 else "level with"
        leads += f", and {behind} the next best, {spaced(found['next_best'])}"
    two = ranking[ranking["label"].isin([found["label"], found["next_best"]])]
    doubts = list(_doubts(results, place, two, found))
    return {
        "name": spaced(best["label"]),
        "meaning": in_words(best["encoding"]),
        "leads": leads + ".",
        "sure": compared and bool(found["sure"] or found["alike"]) and not doubts,
        "alone": not compared,
        "certainty": " ".join([_certainty(found) if compared else "", *doubts]).strip(),
    }


def _points(difference: float) -> str:
    return f"{abs(difference):.1f} points"


def _certainty(found: pd.Series) -> str:
    ends = " to ".join(number(found[end], "+.1f") for end in ("gap_low", "gap_high"))
    interval = f"the gap's 95% interval is {ends}"
    if found["sure"]:
        return f"That lead is clear: {interval}."
    if found["alike"]:
        return f"Either will do, since they score alike: {interval}."
    text = f"These runs cannot tell it from {count(int(found['tied_with']), 'other')}"
    text += f": {interval}" * bool(found["gap_low"] <= 0)
    if pd.isna(found["more_seeds"]):
        return f"{text}. Seeds change nothing in a model that is not trained; more examples would."
    more = count(int(found["more_seeds"]), "more seed")
    if not found["luck_known"]:
        return f"{text}. To show the luck of training takes {more}."
    about = "over" if found["enough_seeds"] >= MOST_SEEDS else "about"
    text += f". To show a gap of {_points(found['for_a_gap_of'])} takes {about} {more}"
    return text + ", and a larger test set" * bool(found["too_few_examples"]) + "."


def _doubts(
    results: AnalysedStudy, place: Place, two: pd.DataFrame, found: pd.Series
) -> Iterator[str]:
    if not found["lead_low"] > 0:
        yield "On this test set it is not clearly above the shortcut."
    if improving := [spaced(label) for label in two.loc[two["still_improving"], "label"]]:
        was = "was" if len(improving) == 1 else "were"
        yield f"{' and '.join(improving)} {was} still improving, so the order may change."
    runs = where(results.runs, experiment=place[0])
    own = where(runs, label=found["label"])
    if diverged := len(where(own, status=DIVERGED)):
        yield f"Its score leaves out {count(diverged, 'run')} of {len(own)} that diverged."
    if unscored := runs["label"].nunique() - len(results.at("accuracies", place)):
        yield f"The study has no score for {count(unscored, 'other encoding')}."
    if where(results.scores, experiment=place[0])["leaked"].any():
        yield "Some test examples are leaked."
