"""The kinds of mistake that each encoding makes."""

import numpy as np
import pandas as pd
from matplotlib.patches import Patch

from tabenc.analysis.analysed_study import AnalysedStudy
from tabenc.figures import style
from tabenc.figures.drawn import (
    A_RUN,
    Block,
    Drawn,
    LacksDataError,
    Strong,
    by_place,
    gather,
    number,
    spaced,
)
from tabenc.scoring.mistakes import Mistake

A_MISTAKE = "a wrong answer on a test set that the report shows"
NAMED = 20  # with more encodings, a bar has its rank in place of its name
# Paul Tol's muted colours, and two greys.
COLOURS = {
    Mistake.WRONG_COLUMN: "#332288",
    Mistake.WRONG_ROW: "#88CCEE",
    Mistake.AMBIGUOUS: "#44AA99",
    Mistake.OTHER_CELLS: "#117733",
    Mistake.MISSING: "#DDCC77",
    Mistake.REPEATED: "#999933",
    Mistake.EXTRA: "#CC6677",
    Mistake.NO_CELL: "#882255",
    Mistake.WRONG_RESULT: "#AA4499",
    Mistake.NO_ANSWER: "#BBBBBB",
    Mistake.REFUSED: "#555555",
}


def mistakes(results: AnalysedStudy) -> Drawn:
    data = gather(results, "mistakes", results.key_places(), A_RUN)
    if not data["count"].any():
        raise LacksDataError(A_MISTAKE)
    tables = {place: _percentages(rows) for place, rows in by_place(data)}
    heights = [0.13 * len(one) + 0.7 if len(one) <= NAMED else 1.7 for one in tables.values()]
    has_names = any(len(one) <= NAMED for one in tables.values())
    across = 1 if has_names and data["variant"].any() else 2 if has_names else 3
    figure, panels = style.panels(len(tables), across, heights)
    most = min(100, 1.05 * max(one.sum(axis=1).max() for one in tables.values()))
    for axes, (place, table) in zip(panels, tables.items(), strict=True):
        edges, left = np.arange(len(table) + 1) + 0.5, np.zeros(len(table))
        for kind, percent in table.items():
            right = left + percent.to_numpy()
            axes.stairs(
                right,
                edges,
                baseline=left,
                orientation="horizontal",
                fill=True,
                color=COLOURS[kind],
            )
            left = right
        if len(table) <= NAMED:
            axes.set_yticks(edges[1:] - 0.5, list(map(spaced, table.index)))
            axes.hlines(edges, 0, most, axes.get_facecolor(), lw=1.5)
        else:
            axes.set_ylabel("Encodings, by rank")
        axes.set(xlim=(0, most), ylim=(edges[-1], edges[0]), xlabel="Wrong answers (%)")
        style.title(axes, results.label(place), labelled=has_names)
    made = set(data.loc[data["count"] > 0, "mistake"])
    keys = [Patch(color=colour, label=kind) for kind, colour in COLOURS.items() if kind in made]
    style.legend(figure, keys, across=4)
    alt = " ".join(
        f"On {results.label(place)} the commonest mistake is: {table.mean().idxmax()} "
        f"({table.mean().max():.1f}% of the answers)."
        for place, table in tables.items()
        if len(table.columns)
    )
    return Drawn(data, figure, alt=alt)


def mistake_counts(results: AnalysedStudy) -> Drawn:
    data = gather(results, "mistakes", results.places(list(results.sizes())), A_RUN)
    shown, blocks = results.key_places(), []
    for place, own in by_place(data):
        table = _percentages(own)
        if table.empty or (place[0] in results.main_experiments() and place not in shown):
            continue
        rows = [
            [spaced(label), number(sum(percent)), *(_cell(one, max(percent)) for one in percent)]
            for label, percent in zip(table.index, table.to_numpy().tolist(), strict=True)
        ]
        header = ["Encoding", "Wrong", *(kind.capitalize() for kind in table.columns)]
        blocks.append(Block(results.label(place), header, rows))
    if not blocks:
        raise LacksDataError(A_MISTAKE)
    return Drawn(data, blocks=blocks)


def _percentages(rows: pd.DataFrame) -> pd.DataFrame:
    """Encodings, best first, by the kinds that any of them makes."""
    table = rows.pivot(index="label", columns="mistake", values="percent")
    table = table.loc[rows["label"].unique(), rows["mistake"].unique()]
    return table.loc[:, table.any()]


def _cell(percent: float, largest: float) -> str:
    return (Strong if 0 < percent == largest else str)(number(percent))
