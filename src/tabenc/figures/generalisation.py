"""Accuracy away from the training data, and on parts of a test set."""

from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from tabenc.analysis import roles
from tabenc.analysis.accuracy import BEST, SHORTCUT
from tabenc.analysis.analysed_study import AnalysedStudy, Place
from tabenc.analysis.models import TAPAS_PAIR
from tabenc.config.sources import Synthetic
from tabenc.data.synthetic.settings import resolve
from tabenc.encoding.grid import FACTORS
from tabenc.figures import style
from tabenc.figures.cited import name_panel
from tabenc.figures.drawn import (
    A_RUN,
    Drawn,
    LacksDataError,
    bounds,
    by_place,
    confounding,
    gather,
    number,
    spaced,
    unless_labelled,
    with_shortcut,
)
from tabenc.figures.intervals import over
from tabenc.scoring.scored_study import stack, where


def figure4_mixability(results: AnalysedStudy) -> Drawn:
    every = results["mixability"]
    complete = [
        (str(name), str(variant))
        for (name, variant), rows in every.groupby(["experiment", "variant"], sort=False)
        if rows["model"].nunique() == len(TAPAS_PAIR)
    ]
    if not complete:
        raise LacksDataError(
            "TAPAS and TAPAS + M1 (T0-M1-TPE-B0-E1) in an experiment with several mixability test "
            "sets that differ in similarity"
        )
    trains = {name: results.study.experiments[name].data.train for name, _ in complete}
    name, variant = max(complete, key=lambda one: getattr(trains[one[0]], "similarity", None) == 1)
    data, train = where(every, experiment=name, variant=variant), trains[name]
    seen = resolve(train) if isinstance(train, Synthetic) else None
    down, across = sorted(data["rows"].unique()), sorted(data["columns"].unique())
    similarities = sorted(data["similarity"].unique(), reverse=True)

    # Each band shows three values of S, and has a line of panels for each model.
    width = min(3, len(similarities))
    bands = [similarities[start : start + width] for start in range(0, len(similarities), width)]
    figure = style.canvas(2 * len(bands) * (min(0.14 * len(down), 1.7) + 0.75) + 0.5)
    spec, means = figure.add_gridspec(2 * len(bands), width), []
    for (similarity, model), rows in data.groupby(["similarity", "model"]):
        band, column = divmod(similarities.index(similarity), width)
        axes = figure.add_subplot(spec[2 * band + list(TAPAS_PAIR).index(model), column])
        name_panel(axes, (name, rows["test_set"].iloc[0]))
        values = rows.pivot(index="rows", columns="columns", values="value")
        values = values.reindex(index=down, columns=across).astype(float)
        fits = width * len(across) <= 21 and len(down) <= 12
        mesh = style.heat_map(axes, values, ".0f" if fits else None)
        axes.invert_yaxis()
        axes.set(xlabel="Columns", ylabel="" if column else "Rows")
        mean, shortcut = np.average(rows[["value", "shortcut"]], 0, rows["n"])
        shown = unless_labelled(results, model, TAPAS_PAIR[model])
        heading = f"{model}, " if shown == model else f"{shown}\n"  # a label may be long
        axes.set_title(f"{heading}S = {similarity:g}\n{mean:.1f}%, shortcut: {shortcut:.1f}%")
        means.append(f"{shown} scores {mean:.1f} at S = {similarity:g}")
        if seen:
            _frame(axes, np.isin(across, seen.columns), np.isin(down, seen.rows))
    style.colour_bar(figure, mesh, figure.axes)
    note = f"A cell has {data['n'].min()} to {data['n'].max()} examples."
    if seen:
        note = f"Trained at S = {seen.similarity:g}. {note}"
    if variant:
        figure.suptitle(f"Only {spaced(variant)}", x=0.008, ha="left", size=8)
        note += f" Only {spaced(variant)} is drawn; the CSV has every variant."
    return Drawn(where(every, experiment=name), figure, note=note, alt=f"{'; '.join(means)}.")


def _frame(axes: Axes, across: np.ndarray, down: np.ndarray) -> None:
    """Outline each block of neighbouring cells whose column and row are both marked."""

    def stretches(marked: np.ndarray) -> np.ndarray:
        return np.flatnonzero(np.diff(marked, prepend=False, append=False)).reshape(-1, 2)

    for left, right in stretches(across):
        for low, high in stretches(down):
            corner, sides = (left, low), (right - left, high - low)
            axes.add_patch(Rectangle(corner, *sides, fill=False, ec="#D55E00", lw=2, clip_on=False))


def figure6_agreement(results: AnalysedStudy) -> Drawn:
    data = results["agreement"]
    if data.empty:
        raise LacksDataError(
            "4 or more encodings that are tested on both the structure set and WikiSQL, with "
            "scores that differ"
        )
    x, y = (data[name] / data[name].max() for name in ("structure", "wikisql"))
    data = data.assign(structure_scaled=x, wikisql_scaled=y)
    levels, encodings = results["correlation"].itertuples()
    colours, markers = style.palette(results), dict(zip(FACTORS, style.MARKERS, strict=False))
    figure = style.canvas(4.2)
    axes = figure.subplots()
    axes.axline((1, 1), slope=1, color=style.GREY, lw=0.8, ls="--")
    low = min(x.min(), y.min(), 0.99)
    pad = 0.06 * (1 - low)
    axes.set(xlim=(low - pad, 1 + pad), ylim=(low - pad, 1 + pad))
    looks = {"hue": "level", "palette": colours, "style": "factor", "markers": markers, "s": 40}
    sns.scatterplot(data, x=x, y=y, ax=axes, legend=False, zorder=3, **looks)
    # Points crowd, so the names stand in a column, in the points' order from top to bottom.
    for rank, row in enumerate(data.sort_values("wikisql_scaled").itertuples()):
        point, colour = (row.structure_scaled, row.wikisql_scaled), colours[row.level]
        line = {"arrowstyle": "-", "color": colour, "lw": 0.6, "ls": ":", "relpos": (0, 0.5)}
        place = (1.04, (rank + 0.5) / len(data))
        axes.annotate(row.level, point, place, "data", "axes fraction", line, va="center")
    axes.set(xlabel="Structure set (share of the maximum)", ylabel="WikiSQL (share of the maximum)")
    axes.set_title(
        f"r = {number(levels.value, '.2f')} over {levels.n} levels; "
        f"r = {number(encodings.value, '.2f')} {bounds(encodings, '.2f')} "
        f"over {encodings.n} encodings"
    )
    places = [results.in_role(role)[0] for role in ("structure", "wikisql")]
    used, sides = [name for name, _ in places], [results.at("accuracies", p) for p in places]
    shared = stack([a[a["encoding"].isin(b["encoding"])] for a, b in (sides, sides[::-1])])
    warning = confounding(results, shared, "a level's mean")
    data = data.assign(r_levels=levels.value, r_encodings=encodings.value)
    note = "The levels share their runs, so only r over encodings can have a 95% interval."
    note += f" The test sets are {' and '.join(with_shortcut(results, p) for p in places)}."
    if any(len(results.study.experiments[name].variants) > 1 for name in used):
        note += " An encoding counts once, with the mean of its variants."
    return Drawn(
        data, figure, note=note, warning=warning, alt=axes.get_title("left"), experiments=used
    )


def templates(results: AnalysedStudy) -> Drawn:
    needs = "a test set of SQL queries from the synthetic templates"
    data = where(gather(results, "breakdown", results.key_places(), needs), facet="template")
    if data.empty:
        raise LacksDataError(needs)
    groups = by_place(data)
    figure, panels = style.panels(len(groups), 2, 2.1, sharey=True)
    for axes, (place, rows) in zip(panels, groups, strict=True):
        _series(results, axes, place, rows, joined=False)
        _slant_if_crowded(axes)
    return _finish(results, figure, data)


def table_sizes(results: AnalysedStudy) -> Drawn:
    places = []
    for name in results.main_experiments():
        experiment = results.study.experiments[name]
        places.append((name, roles.find(experiment, ["structure"]) or roles.headline(experiment)))
    data = gather(results, "breakdown", places, A_RUN)
    data = data[data["facet"] != "template"]
    figure, panels = style.panels(2 * len(places), 2, 2.1, sharey=True)
    for (place, rows), *both in zip(by_place(data), panels[::2], panels[1::2], strict=True):
        for axes, facet in zip(both, ("rows", "columns"), strict=True):
            own = where(rows, facet=facet)
            _series(results, axes, place, own, joined=True)
            axes.set_xlabel(facet.capitalize(), visible=True)
            _slant_if_crowded(axes)
    return _finish(results, figure, data)


def _series(
    results: AnalysedStudy, axes: Axes, place: Place, rows: pd.DataFrame, joined: bool
) -> None:
    best, colours = where(rows, series=BEST), style.palette(results)
    at = np.arange(len(best), dtype=float)
    masks = results.ordered("M", set(rows["series"]) - {BEST, SHORTCUT})
    looks: dict[str, Any] = {"hue": "series", "hue_order": masks, "palette": colours, "ms": 3}
    looks |= {"lw": 0.9} if joined else {"linestyles": "none", "dodge": 0.45 * (len(masks) > 1)}
    means, order = rows[rows["series"].isin(masks)], best["group"].tolist()
    sns.pointplot(
        means, x="group", y="value", order=order, errorbar=None, ax=axes, legend=False, **looks
    )
    shortcut = where(rows, series=SHORTCUT)["value"].to_numpy(float)
    axes.hlines(shortcut, at - 0.45, at + 0.45, **style.SHORTCUT)
    at -= 0 if joined else 0.36
    style.whiskers(axes, best, at, style.INK, upright=True)
    axes.scatter(at, best["value"], 40, style.PAPER, marker="*", ec=style.INK, zorder=4)
    axes.set_xticks(range(len(best)), best["group"])
    axes.set(xlim=(-0.6, len(best) - 0.4), ylim=(-4, 104), xlabel="", ylabel="")
    axes.grid(axis="y")
    leader = results.at("accuracies", place)["label"].iloc[0]
    style.title(axes, f"{with_shortcut(results, place)}, best: {spaced(leader)}")


def _slant_if_crowded(axes: Axes) -> None:
    labels = axes.get_xticklabels()
    if len(labels) * max(len(label.get_text()) for label in labels) > 40:
        for label in labels:
            label.set(rotation=30, ha="right", rotation_mode="anchor")


def _finish(results: AnalysedStudy, figure: Figure, data: pd.DataFrame) -> Drawn:
    colours = style.palette(results)
    masks = results.ordered("M", set(data["series"]) - {BEST, SHORTCUT})
    star = style.key(BEST, style.INK, "*")
    star.set(markerfacecolor=style.PAPER, markersize=8)
    style.legend(
        figure, [star, style.shortcut_key(), *(style.key(m, colours[m]) for m in masks)], 9
    )
    style.label_rows(figure.axes, "Accuracy (%)")
    encodings = stack([results.at("accuracies", place) for place, _ in by_place(data)])
    warning = confounding(results, encodings, "a mask's mean") if len(masks) > 1 else ""
    best = where(data, series=BEST)
    worst = best.loc[best["value"].idxmin()]
    alt = f"The best encoding is weakest at {worst['facet']} {worst['group']}, on "
    alt += f"{results.label((worst['experiment'], worst['test_set']))}: {number(worst['value'])}."
    return Drawn(data, figure, note=over(results, data), warning=warning, alt=alt)
