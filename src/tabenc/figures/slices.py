"""Tables of accuracy on parts of a test set: by the user's columns, by label, by length."""

from typing import Any

import pandas as pd

from tabenc.analysis.analysed_study import AnalysedStudy, Place
from tabenc.analysis.parts import LONGER
from tabenc.figures.drawn import (
    Block,
    Drawn,
    LacksDataError,
    Strong,
    by_place,
    estimate,
    number,
    spaced,
)
from tabenc.figures.intervals import over

ACROSS = 3  # values in one block


def slices(results: AnalysedStudy) -> Drawn:
    if (data := results["slices"]).empty:
        raise LacksDataError(
            "a column of your test examples in analysis.slices. If it is there, the examples "
            "predate that setting: delete their file under data/"
        )
    blocks = [
        block
        for place, own in by_place(data)
        for column, rows in own.groupby("slice", sort=False)
        for block in _side_by_side(results, place, str(column), rows, rows["group"])
    ]
    return Drawn(data, blocks=blocks, note=over(results, data))


def answer_labels(results: AnalysedStudy) -> Drawn:
    if (data := results["answer_labels"]).empty:
        raise LacksDataError("a test set whose answers are a few labels, such as true and false")
    blocks = [
        block
        for place, rows in by_place(data)
        for block in _side_by_side(results, place, "right answer", rows, rows["answer"])
    ]
    return Drawn(data, blocks=blocks, note=over(results, data))


def answer_lengths(results: AnalysedStudy) -> Drawn:
    if (data := results["answer_lengths"]).empty:
        raise LacksDataError("a test set with larger tables than any in training")
    blocks = []
    for place, rows in by_place(data):
        longest = rows["longest_in_training"].iloc[0]
        values = f"{longest:.0f} value{'s' * bool(longest != 1)}"
        names = rows["part"].eq(LONGER).map({False: f"Up to {values}", True: f"Over {values}"})
        blocks += _side_by_side(results, place, "length of the answer", rows, names)
    return Drawn(data, blocks=blocks, note=over(results, data))


def _side_by_side(
    results: AnalysedStudy, place: Place, by: str, rows: pd.DataFrame, names: pd.Series
) -> list[Block]:
    """A column for each of the parts that `names` gives the rows, above its shortcut if any."""
    order, blocks = results.at("accuracies", place)["label"], []
    parts = list(rows.groupby(names, sort=False))
    for chunk in (parts[at : at + ACROSS] for at in range(0, len(parts), ACROSS)):
        header = ["Encoding", *(f"{name} (n = {own['n'].iloc[0]:,.0f})" for name, own in chunk)]
        cells = [{row.label: _cell(row) for row in own.itertuples()} for _, own in chunk]
        lines = [[spaced(label), *(one[label] for one in cells)] for label in order]
        if footer := int("shortcut" in rows):
            lines.append(["shortcut", *(number(own["shortcut"].iloc[0]) for _, own in chunk)])
        blocks.append(Block(f"{results.label(place)}, by {by}", header, lines, footer=footer))
    return blocks


def _cell(row: Any) -> str:
    return (Strong if getattr(row, "beats_shortcut", False) else str)(estimate(row))
