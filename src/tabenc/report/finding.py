"""The first screen's finding: which encoding leads, how sure that is, and where it fails."""

from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd

from tabenc.analysis import roles
from tabenc.analysis.analysed_study import AnalysedStudy, Place
from tabenc.analysis.leader import MOST_SEEDS
from tabenc.analysis.parts import LONGER
from tabenc.core.words import listed
from tabenc.figures.drawn import number, spaced
from tabenc.figures.scale import count
from tabenc.report.speed_or_ability import speed_or_ability
from tabenc.report.terms import in_words, set_in_words
from tabenc.scoring.improving import PLATEAU, RISING, UNCLEAR
from tabenc.scoring.scored_study import DIVERGED, where


class Finding(NamedTuple):
    """Sentences about an experiment in which some encoding has learnt the task."""

    headline: str
    leader: str  # what it is, its score, and how sure its lead is
    test_sets: str  # where it beats the shortcut, and where it does not
    failures: str  # where it is clearly below the shortcut
    speed: str


def finding(results: AnalysedStudy, place: Place) -> Finding:
    best, leader = results.at("accuracies", place).iloc[0], results.at("leaders", place).iloc[0]
    name, doubts = _name(results, best["label"]), list(_doubts(results, place, leader))
    alone = pd.isna(leader["next_best"])
    test_set = results.label(place).removesuffix(" (mean)")
    score = (
        f"{name} ({in_words(best['encoding'])}) scores {number(best['value'])}% on {test_set} "
        f"({set_in_words(results, place)}), where the shortcut scores {number(best['shortcut'])}%."
    )
    beats_shortcut = leader["lead_low"] > 0 and best["label"] in results.learnt(place[0])
    if alone:
        headline = f"Only {name} has a score."
    elif not leader["sure"]:
        headline = "No encoding is clearly the best."
    elif not beats_shortcut:
        headline = f"{name} leads the encodings, but does not clearly beat a simple rule."
    else:
        headline = f"{name} leads, so far." if doubts else f"Use {name}."
    standing = _standing(results, place[0], best["label"])
    return Finding(
        headline=headline,
        leader=" ".join([score, *([] if alone else [_certainty(results, leader)]), *doubts]),
        test_sets=" ".join(_test_sets(results, place[0], best["label"], standing)),
        failures=_failures(standing, "It"),
        speed=" ".join(speed_or_ability(results, place[0])),
    )


def failures_of_the_best(results: AnalysedStudy, experiment: str) -> str:
    """Where nothing has learnt: the sets on which even the top encoding is below the shortcut."""
    place = results.headline(experiment)
    standing = _standing(results, experiment, results.at("accuracies", place)["label"].iloc[0])
    return _failures(standing, f"The encoding that ranks first on {place[1]}")


def _name(results: AnalysedStudy, label: str) -> str:
    """The label, after the user's own name for its encoding if there is one."""
    encoding = label.partition("+")[0]
    own = results.study.analysis.display_name(encoding)
    return spaced(label) if own == encoding else f"{own} [{spaced(label)}]"


def _certainty(results: AnalysedStudy, leader: pd.Series) -> str:
    rival = _name(results, leader["next_best"])
    ends = " to ".join(number(leader[end], "+.1f") for end in ("gap_low", "gap_high"))
    gap = f"{leader['gap']:.1f} points (95% interval {ends})"
    if leader["diverged"]:
        return f"That is the highest score, but only of the runs that finished; next is {rival}."
    if leader["sure"]:
        return f"It is clearly above every other encoding, and leads the next, {rival}, by {gap}."
    if leader["alike"]:
        return f"It scores like {rival}: they differ by {gap}."
    others = count(int(leader["tied_with"]), "other")
    text = f"That is the highest score, but these runs cannot tell it from {others}."
    if pd.isna(leader["more_seeds"]):
        return f"{text} Seeds change nothing in a model that is not trained; more examples would."
    more = count(int(leader["more_seeds"]), "more seed")
    if not leader["luck_known"]:
        return f"{text} To show the luck of training takes {more}."
    about = "over" if leader["enough_seeds"] >= MOST_SEEDS else "about"
    text += f" To show a gap of {leader['for_a_gap_of']:.1f} points takes {about} {more}"
    return text + ", and a larger test set" * bool(leader["too_few_examples"]) + "."


def _doubts(results: AnalysedStudy, place: Place, leader: pd.Series) -> Iterator[str]:
    runs = where(results.runs, experiment=place[0])
    own = where(runs, label=leader["label"])
    two = runs[runs["label"].isin([leader["label"], leader["next_best"]])]
    unfinished = two.loc[two["convergence"].isin([RISING, PLATEAU, UNCLEAR]), "label"].unique()
    if len(unfinished):
        names = listed([_name(results, label) for label in unfinished])
        yield f"Runs of {names} may not have converged, so longer training may change the order."
    if diverged := len(where(own, status=DIVERGED)):
        name, lost = _name(results, leader["label"]), count(diverged, "run")
        yield f"The score of {name} leaves out {lost} of {len(own)} that diverged."
    if unscored := runs["label"].nunique() - len(results.at("accuracies", place)):
        yield f"The study has no score for {count(unscored, 'other encoding')}."
    if place[1] in results.read_whole(place[0]) and two["T"].nunique() > 1:
        yield "The first two differ in T, and tables lost rows here, which may be the reason."
    if where(results.scores, experiment=place[0])["leaked"].any():
        yield "Some test examples are leaked."


def _standing(results: AnalysedStudy, experiment: str, label: str) -> pd.DataFrame:
    """An encoding beside the shortcut on each test set, or on both parts of one that has two."""
    whole = where(results["accuracies"], experiment=experiment, label=label)
    whole = whole[whole["test_set"] != roles.ALL].rename(columns={"learnt": "beats_shortcut"})
    parts = where(results["answer_lengths"], experiment=experiment, label=label)
    parts = parts[parts.duplicated("test_set", keep=False)]
    lengths = parts["part"].eq(LONGER).map({True: "longer", False: "shorter"})
    names = [
        f"the {length} answers of {name}"
        for length, name in zip(lengths, parts["test_set"], strict=True)
    ]
    rows = whole[~whole["test_set"].isin(parts["test_set"])].to_dict("records")
    return pd.DataFrame(rows + parts.assign(test_set=names).to_dict("records"))


def _test_sets(
    results: AnalysedStudy, experiment: str, label: str, standing: pd.DataFrame
) -> Iterator[str]:
    learnt, total = results.learnt(experiment), results.sizes()[experiment]
    if total > 1:
        swept = len(results.study.experiments[experiment].variants) > 1
        kind = "models" if swept else "encodings"
        yield (
            f"{len(learnt)} of {total} {kind} {'has' if len(learnt) == 1 else 'have'} learnt "
            f"the task, as judged on {results.learnt_on(experiment)[1]}."
        )
    if label not in learnt:
        yield f"That one is not among them; {_name(results, learnt[0])} scores highest there."
    beats = standing["beats_shortcut"].astype(bool)
    if beats.any():
        sets = listed(standing.loc[beats, "test_set"].tolist())
        yield f"{_name(results, label)} clearly beats the shortcut on {sets}."
    if len(unclear := standing[~beats & ~(standing["lead_high"] < 0)]):
        subject = "It" if beats.any() else _name(results, label)
        yield f"{subject} is not clearly above the shortcut on {_with_scores(unclear)}."


def _failures(standing: pd.DataFrame, subject: str) -> str:
    below = standing[standing["lead_high"] < 0]
    return f"{subject} fails, below the shortcut, on {_with_scores(below)}." if len(below) else ""


def _with_scores(standing: pd.DataFrame) -> str:
    return listed(
        [
            f"{row.test_set} ({number(row.value)}% against {number(row.shortcut)}%)"
            for row in standing.itertuples()
        ]
    )
