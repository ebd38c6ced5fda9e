"""The first screen's words on whether the effects are of speed or of final accuracy."""

from typing import Any

import numpy as np
import pandas as pd

from tabenc.analysis import roles
from tabenc.analysis.analysed_study import AnalysedStudy
from tabenc.analysis.effect_kinds import CANNOT_TELL, HIGHER, LATER, LOWER, SAME, SOONER
from tabenc.analysis.speed import stopped_short
from tabenc.core.words import listed
from tabenc.encoding.grid import FACTORS
from tabenc.scoring.improving import AT_CEILING
from tabenc.scoring.scored_study import FINISHED, where

NAMED = 3  # the most contrasts that a clause names


def speed_or_ability(results: AnalysedStudy, experiment: str) -> list[str]:
    """One sentence on speed and one on final accuracy.

    There are none if nothing was trained or compared, or if nothing was learnt and no level is
    clearly faster.
    """
    kinds = where(results["effect_kinds"], experiment=experiment)
    if kinds.empty:
        return []
    kinds = kinds[kinds["test_set"] != roles.ALL]  # it would repeat its parts
    own = where(kinds, test_set=results.learnt_on(experiment)[1])
    sooner = own[own["speed"].isin([SOONER, LATER])]
    if sooner.empty and not results.learnt(experiment):
        return []
    sooner = sooner.sort_values("ratio", key=lambda ratio: -np.abs(np.log(ratio)))
    return [
        _of_speed(results, experiment, sooner, tested=own["ratio_p_holm"].notna().any()),
        _of_ability(results, experiment, kinds, sooner),
    ]


def _of_speed(results: AnalysedStudy, experiment: str, sooner: pd.DataFrame, tested: bool) -> str:
    threshold, runs = results.study.analysis.threshold, results["speed"]
    runs, goal = where(runs, experiment=experiment), f"{threshold:g}% on validation"
    if stopped_short(runs):
        return f"Runs were stopped below {goal}, so their speeds cannot be compared."
    if runs["reached_at"].isna().all():
        return f"No run reaches {goal}, so speeds cannot be compared."
    if sooner.empty:
        if tested:
            return f"No level clearly reaches {goal} sooner than another."
        return (
            f"These runs cannot tell which level reaches {goal} sooner from the luck of training."
        )
    first, *others = (_better_first(row, row.speed == SOONER) for row in sooner.itertuples())
    clauses = [f"{first[0]} reaches {goal} sooner than {first[1]}"]
    clauses += [f"{better} than {worse}" for better, worse in others]
    shortcut = results.validation_shortcut(experiment)
    passed = f", though a shortcut scores {shortcut:.1f}% there" * (shortcut >= threshold)
    return f"{_listed(clauses)}{passed}."


def _of_ability(
    results: AnalysedStudy, experiment: str, kinds: pd.DataFrame, sooner: pd.DataFrame
) -> str:
    clauses, margin = [], results.study.analysis.margin
    all_converged = sooner[["first_converged", "second_converged"]].min(axis=1) > 100 - 1e-9
    undecided = sooner["final_accuracy"] == CANNOT_TELL
    bounded = undecided & all_converged & sooner["final_low"].notna()
    if len(settled := sooner[(sooner["final_accuracy"] == SAME) | bounded]):
        first, *others = (_better_first(row, row.speed == SOONER) for row in settled.itertuples())
        most = float(settled[["final_low", "final_high"]].abs().max(axis=None))
        pairs = [f"{first[0]} ends within {most:.1f} points of {first[1]}"]
        pairs += [f"{faster} of {slower}" for faster, slower in others]
        alone = ", so that is speed alone" * (most <= margin)
        clauses.append(f"on {settled['test_set'].iloc[0]}, {_listed(pairs)}{alone}")
    if len(lasting := kinds[kinds["final_accuracy"].isin([HIGHER, LOWER])]):
        least = lasting[["final_low", "final_high"]].abs().min(axis=1)
        lasting = lasting.loc[least.sort_values(ascending=False).index].drop_duplicates("contrast")
        clauses.append(f"once converged, {_listed(list(map(_gap, lasting.itertuples())))}")
    if (kinds["final_accuracy"] == CANNOT_TELL).any():
        runs = where(results.runs, experiment=experiment, status=FINISHED)
        converged = len(where(runs, convergence=AT_CEILING))
        clauses.append(
            f"{'elsewhere ' * bool(clauses)}"
            f"{'these runs' if converged == len(runs) else 'this budget'} cannot tell whether a "
            f"level ends better ({converged:,} of {len(runs):,} runs converged)"
        )
    text = "; ".join(clauses) or f"all levels end within {margin:g} points on every test set"
    return f"{text[0].upper()}{text[1:]}."


def _gap(row: Any) -> str:
    better, worse = _better_first(row, row.final_accuracy == HIGHER)
    least = min(abs(row.final_low), abs(row.final_high))
    return f"{better} is at least {least:.1f} points above {worse} on {row.test_set}"


def _better_first(row: Any, first_is_better: bool) -> tuple[str, str]:
    """The names of a contrast's two levels."""
    setting = "" if row.factor in FACTORS else f"{row.factor} "
    first, second = f"{setting}{row.first}", f"{setting}{row.second}"
    return (first, second) if first_is_better else (second, first)


def _listed(items: list[str]) -> str:
    """Up to NAMED items, with the number of the rest."""
    return listed(items[:NAMED]) + f" (of {len(items)} such differences)" * (len(items) > NAMED)
