"""Other systems beside the encodings."""

from typing import Any

from tabenc.analysis.analysed_study import AnalysedStudy
from tabenc.figures.drawn import (
    NONE,
    Block,
    Drawn,
    LacksDataError,
    Strong,
    by_place,
    estimate,
    number,
    spaced,
    with_shortcut,
)


def baselines(results: AnalysedStudy) -> Drawn:
    if (data := results["baselines"]).empty:
        raise LacksDataError("another system's predictions, under an experiment's baselines")
    blocks = []
    for place, own in by_place(data):
        ranking = results.at("accuracies", place)
        for name, leads in own.groupby("baseline", sort=False):
            by_label = {row.label: row for row in leads.itertuples()}
            rows = [
                [spaced(row.label), estimate(row), lead_in_words(by_label[row.label])]
                for row in ranking.itertuples()
            ]
            rows.append([str(name), estimate(next(leads.itertuples())), NONE])
            header = ["Encoding", "Accuracy", f"Minus {name}"]
            blocks.append(Block(with_shortcut(results, place), header, rows, footer=1))
    return Drawn(data, blocks=blocks)


def lead_in_words(row: Any) -> str:
    """Such as `+3.0 [−1.2, +7.1]`, in bold if the interval leaves out zero."""
    value, low, high = (number(x, "+.1f") for x in (row.lead, row.lead_low, row.lead_high))
    kind = Strong if row.lead_low > 0 or row.lead_high < 0 else str
    return kind(value if low == NONE else f"{value} [{low}, {high}]")
