"""Which encodings score best."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from tabenc.analysis.analysed_study import AnalysedStudy, Place
from tabenc.encoding.grid import FACTORS, possible
from tabenc.figures import style
from tabenc.figures.drawn import (
    A_RUN,
    NONE,
    Block,
    Drawn,
    by_place,
    estimate,
    gather,
    marked,
    number,
    spaced,
    with_shortcut,
)
from tabenc.figures.intervals import over
from tabenc.scoring.scored_study import DIVERGED, where

SHOWN = 20
ACROSS = 3  # test sets in one block of a table


def leading_places(results: AnalysedStudy) -> list[Place]:
    """Each main experiment's first test set, and the one that ranks its encodings."""
    experiments = results.study.experiments
    places = [
        place
        for name, headline in results.headlines()
        for place in [(name, next(iter(experiments[name].data.test))), (name, headline)]
    ]
    return list(dict.fromkeys(places))


def ranking(results: AnalysedStudy) -> Drawn:
    data = gather(results, "accuracies", leading_places(results), A_RUN)
    groups, colours = by_place(data), style.palette(results)
    heights = [0.15 * min(SHOWN, len(rows)) + 0.8 for _, rows in groups]
    across = 1 if data["variant"].any() else 2
    figure, panels = style.panels(len(groups), across, heights, sharex=True)
    masks: set[str] = set()
    labelled = results.study.analysis.labels_by_code  # a label is enough
    for axes, (place, every) in zip(panels, groups, strict=True):
        rows = every.head(SHOWN)
        at, shades = np.arange(len(rows)), [colours[mask] for mask in rows["M"]]
        masks |= set(rows["M"])
        style.whiskers(axes, rows, at, shades)
        style.points(axes, rows, "value", at, colours, s=18)
        names = {
            x: results.published_name(place[0], x) for x in rows["encoding"] if x not in labelled
        }
        labels = [f"{names.get(r.encoding) or ''}  {marked(r)}".strip() for r in rows.itertuples()]
        axes.axvline(results.shortcut(place), **style.SHORTCUT)
        axes.set_yticks(at, labels)
        axes.set_ylim(len(rows) - 0.4, -0.6)
        axes.set_xlabel("Accuracy (%)", visible=True)
        axes.tick_params(labelbottom=True)
        axes.grid()
        # The label is not broken and gets a line of its own, as long names leave the panel little
        # width.
        best = f", best\xa0{len(rows)}\xa0of\xa0{len(every)}" * (len(rows) < len(every))
        style.title(axes, with_shortcut(results, place) + best, labelled=True)
    keys = [style.key(mask, colours[mask]) for mask in results.ordered("M", masks)]
    style.legend(figure, [*keys, style.shortcut_key()])
    return Drawn(data, figure, note=over(results, data), alt=_extremes(results, data))


def _extremes(results: AnalysedStudy, data: pd.DataFrame) -> str:
    return " ".join(
        f"On {with_shortcut(results, place)}, accuracy runs from {number(rows['value'].iloc[-1])} "
        f"for {spaced(rows['label'].iloc[-1])} to {number(rows['value'].iloc[0])} "
        f"for {spaced(rows['label'].iloc[0])}."
        for place, rows in by_place(data)
    )


def accuracies(results: AnalysedStudy) -> Drawn:
    data = gather(results, "accuracies", results.places(list(results.sizes())), A_RUN)
    blocks = []
    for name in results.sizes():
        order = results.at("accuracies", results.headline(name))["label"]
        places = results.places([name])
        for start in range(0, len(places), ACROSS):
            chunk = places[start : start + ACROSS]
            cells = [
                {row.label: estimate(row) for row in results.at("accuracies", p).itertuples()}
                for p in chunk
            ]
            header = ["Encoding", *(with_shortcut(results, place, place[1]) for place in chunk)]
            rows = [[spaced(e), *(column.get(e, NONE) for column in cells)] for e in order]
            blocks.append(Block(name, header, rows))
    return Drawn(data, blocks=blocks, note=over(results, data))


class Grid(NamedTuple):
    """The paper's arrangement: masks and bias across, the other factors down."""

    place: Place
    down: list[str]
    rows: list[tuple[str, ...]]
    columns: list[tuple[str, str]]
    values: np.ndarray
    marks: dict[tuple[int, int], str]


def _grids(results: AnalysedStudy, data: pd.DataFrame) -> Iterator[Grid]:
    for place, scored in by_place(data):
        runs = where(results.runs, experiment=place[0])
        levels = results.levels(place[0]) | {"T": results.levels()["T"][::-1]}
        down = [*list(levels)[len(FACTORS) :], "PE", "E", "T"]
        used = set(runs[down].itertuples(index=False, name=None))
        rows = [row for row in product(*(levels[factor] for factor in down)) if row in used]
        columns = list(product(results.ordered("M", runs["M"]), results.ordered("B", runs["B"])))
        found = scored.set_index([*down, "M", "B"])["value"].to_dict()
        diverged = runs["status"].eq(DIVERGED).groupby([runs[f] for f in [*down, "M", "B"]]).all()
        values = np.array([[found.get(row + column, np.nan) for column in columns] for row in rows])
        marks = {
            (y, x): "×" if diverged.get(rows[y] + columns[x]) else "·"
            for y, x in np.argwhere(np.isnan(values)).tolist()
            if possible(rows[y][-1], columns[x][0])
        }
        yield Grid(place, down, rows, columns, values, marks)


def table3_grid(results: AnalysedStudy) -> Drawn:
    data = gather(results, "accuracies", leading_places(results), A_RUN)
    grids = list(_grids(results, data))
    swept = data["variant"].any()
    across = 1 if swept or max(len(grid.columns) for grid in grids) > 5 else 2
    figure, panels = style.panels(len(grids), across, [0.16 * len(g.rows) + 0.7 for g in grids])
    for axes, grid in zip(panels, grids, strict=True):
        room = 4.4 / across / len(grid.columns) * (0.7 if swept else 1)  # inches for a cell
        down, along = [" ".join(row) for row in grid.rows], ["\n".join(c) for c in grid.columns]
        form = ".1f" if room > 0.3 else ".0f" if room > 0.19 else None
        mesh = style.heat_map(axes, pd.DataFrame(grid.values, down, along), form)
        for (row, column), mark in grid.marks.items():
            style.mark(axes, column + 0.5, row + 0.5, mark, 9, style.GREY)
        if 0.075 * max(len(mask) for mask, _ in grid.columns) > room:
            axes.set_xticklabels([" ".join(column) for column in grid.columns], rotation=90)
        axes.set_ylabel("\n".join(grid.down[:-3]))
        style.title(axes, with_shortcut(results, grid.place), labelled=True)
    style.colour_bar(figure, mesh, panels)
    return Drawn(data, figure, alt=_extremes(results, data))


def table3_values(results: AnalysedStudy) -> Drawn:
    data = gather(results, "accuracies", leading_places(results), A_RUN)
    blocks = [
        Block(
            with_shortcut(results, grid.place),
            [" ".join(grid.down), *(" ".join(column) for column in grid.columns)],
            [
                [" ".join(row), *map(number, values)]
                for row, values in zip(grid.rows, grid.values, strict=True)
            ],
        )
        for grid in _grids(results, data)
    ]
    return Drawn(data, blocks=blocks)
