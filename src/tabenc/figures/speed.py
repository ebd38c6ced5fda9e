"""The tables that tell speed from ability."""

from collections.abc import Iterable, Iterator
from typing import Any

from tabenc.analysis.analysed_study import AnalysedStudy
from tabenc.analysis.effect_kinds import CANNOT_TELL
from tabenc.analysis.intervals import ALPHA
from tabenc.analysis.speed import STOPPING, stopped_short
from tabenc.figures.drawn import (
    NONE,
    Block,
    Drawn,
    LacksDataError,
    Strong,
    bounds,
    by_place,
    gather,
    number,
    p_value,
    with_shortcut,
)
from tabenc.scoring.scored_study import DIVERGED, where

OF_STEPS = ["Contrast", "Reach it (%)", "Typical steps", "Ratio", "95% interval", "Holm p"]
OF_KINDS = ["Contrast", "Effect on", "Learns", "Ends", "Gap", "Final gap", "Converged (%)"]


def speed_contrasts(results: AnalysedStudy) -> Drawn:
    threshold, data = results.study.analysis.threshold, results["speed_contrasts"]
    data = data[data["experiment"].isin(results.main_experiments())]
    if data.empty or not data[["first_reached", "second_reached"]].to_numpy().any():
        raise LacksDataError(
            f"two levels of a factor, and runs that train until they reach {threshold:g}% "
            "validation accuracy: train longer, or lower analysis.threshold"
        )
    blocks = [
        Block(
            f"{name}: steps to {threshold:g}%, within {own['horizon'].max():,.0f}",
            OF_STEPS,
            [_of_steps(row) for row in own.itertuples()],
        )
        for name, own in data.groupby("experiment", sort=False)
    ]
    notes = list(caveats(results, data["experiment"].unique()))
    if data["low"].isna().any():
        notes.append("An interval takes several seeds, and a test enough runs to show their luck.")
    if ((data["p_holm"] <= ALPHA) & (data["low"] <= 1) & (data["high"] >= 1)).any():
        notes.append(
            "A bold ratio's interval can hold 1: the order is clear, but the validations or the "
            "seeds are too few to bound its size."
        )
    if (data.groupby("experiment")["horizon"].nunique() > 1).any():
        notes.append("Schedules are compared at the validations that they all have.")
    return Drawn(data, blocks=blocks, note=" ".join(notes))


def _of_steps(row: Any) -> list[str]:
    ratio = number(row.value, ".2f")
    return [
        row.contrast,
        f"{row.first_reached:.0f} / {row.second_reached:.0f}",
        f"{row.first_steps:.0f} / {row.second_steps:.0f}",
        Strong(ratio) if row.p_holm <= ALPHA else ratio,
        bounds(row, ".2f"),
        p_value(row.p_holm),
    ]


def caveats(results: AnalysedStudy, experiments: Iterable[str]) -> Iterator[str]:
    """The sentences that a reader of these experiments' steps to the threshold needs."""
    threshold = results.study.analysis.threshold
    for name in experiments:
        runs = where(results["speed"], experiment=name)
        place = f" in {name}" * (len(results.study.experiments) > 1)
        if (shortcut := results.validation_shortcut(name)) >= threshold:
            yield (
                f"A shortcut scores {shortcut:.1f}% on validation{place}, so a run can reach "
                f"{threshold:g}% without learning the task."
            )
        if stopped_short(runs):
            yield f"Runs{place} were stopped below {threshold:g}%: raise recipe.stop_at."
        if swept := [setting for setting in STOPPING if setting in results.factors(name)]:
            yield (
                f"Levels of {' and '.join(swept)}{place} are not compared in speed, since they "
                "only decide when a run stops."
            )
        ended = (runs["status"] == DIVERGED) | (runs["stopped"] == "patience")
        if lost := (ended & runs["reached_at"].isna()).sum():
            yield (
                f"Runs that diverged or ran out of patience{place} count as never reaching it "
                f"({lost} of {len(runs)})."
            )


def effect_kinds(results: AnalysedStudy) -> Drawn:
    needs = "trained runs at two levels of a factor"
    shown = gather(results, "effect_kinds", results.key_places(), needs)
    blocks = [
        Block(with_shortcut(results, place), OF_KINDS, list(map(_of_kind, own.itertuples())), 4)
        for place, own in by_place(shown)
    ]
    notes = [
        f"The margin is {results.study.analysis.margin:g} points.",
        *caveats(results, shown["experiment"].unique()),
    ]
    return Drawn(
        results["effect_kinds"],
        blocks=blocks,
        note=" ".join(notes),
        experiments=shown["experiment"].unique().tolist(),
    )


def _of_kind(row: Any) -> list[str]:
    return [
        row.contrast,
        row.kind if row.kind == CANNOT_TELL else Strong(row.kind),
        *(NONE if found == CANNOT_TELL else found for found in (row.speed, row.final_accuracy)),
        number(row.value, "+.1f"),
        bounds(row._replace(low=row.final_low, high=row.final_high), "+.1f"),
        f"{row.first_converged:.0f} / {row.second_converged:.0f}",
    ]
