"""Figures and tables of each factor's effect, and of interactions between two factors."""

from collections.abc import Callable
from textwrap import fill
from typing import Any

import pandas as pd
import seaborn as sns
from matplotlib.ticker import MaxNLocator

from tabenc.analysis.analysed_study import AnalysedStudy
from tabenc.analysis.contrasts import FIT
from tabenc.analysis.intervals import ALPHA
from tabenc.figures import style
from tabenc.figures.cited import name_panel
from tabenc.figures.drawn import (
    NONE,
    Block,
    Drawn,
    LacksDataError,
    Strong,
    anchor,
    bounds,
    by_place,
    confounding,
    gather,
    number,
    p_value,
    with_cited,
    with_shortcut,
)
from tabenc.figures.intervals import over
from tabenc.scoring.scored_study import stack, where

PAIRS = "encodings that differ in one factor alone"
READING_LINES = "Lines that are not parallel show an interaction."


def figure2_differences(results: AnalysedStudy) -> Drawn:
    return _differences(
        results, lambda factor: factor not in ("T", "B", "M:B", "PE:E"), "M, PE or E", 2
    )


def figure5_differences(results: AnalysedStudy) -> Drawn:
    return _differences(results, lambda factor: factor in ("T", "B", "M:B"), "T or B", 5)


def _differences(
    results: AnalysedStudy, wanted: Callable[[str], bool], names: str, which: int
) -> Drawn:
    needs = f"encodings that differ in {names} alone"
    places = with_cited(results, results.key_places(), f"figure{which}_differences")
    means = gather(results, "contrasts", places, needs)
    means = means.dropna(subset="value").fillna({"first": "B1"})  # M:B is of the bias
    means = means[means["factor"].isin(list(filter(wanted, means["factor"].unique())))]
    if means.empty:
        raise LacksDataError(needs)
    groups, colours = by_place(means), style.palette(results)
    order = list(means["contrast"].unique())
    names_shown = [fill(name, 24, break_on_hyphens=False) for name in order]
    line = max(0.2, 0.12 * max(name.count("\n") + 1 for name in names_shown))
    figure, panels = style.panels(len(groups), 4, line * len(order) + 0.8, sharex=True, sharey=True)
    data = [means.assign(kind="mean")]
    for axes, (place, rows) in zip(panels, groups, strict=True):
        name_panel(axes, place, order)
        axes.axvline(0, color=style.GREY, lw=0.8)
        pairs = results.at("pairs", place).rename(columns={"difference": "value"})
        data.append(pairs := pairs[pairs["contrast"].isin(rows["contrast"])].assign(kind="pair"))
        if len(pairs):
            shades = {row.contrast: colours[row.first] for row in rows.itertuples()}
            looks = {"hue": "contrast", "palette": shades, "order": order, "jitter": 0.28}
            style.strip(axes, pairs, x="value", y="contrast", **looks)
        heights = [order.index(name) for name in rows["contrast"]]
        style.whiskers(axes, rows, heights, style.INK)
        fills = [style.INK if p <= ALPHA else style.PAPER for p in rows["p_holm"]]
        axes.scatter(rows["value"], heights, 18, fills, marker="D", edgecolors=style.INK, zorder=4)
        axes.set_xlabel("Difference (points)", visible=True)
        axes.set_ylabel("")
        axes.tick_params(labelbottom=True)
        axes.xaxis.set_major_locator(MaxNLocator(3))
        axes.grid(axis="x")
        style.title(axes, results.label(place), labelled=max(map(len, order)) > 12)
    panels[0].set_yticks(range(len(order)), names_shown)
    panels[0].set_ylim(len(order) - 0.4, -0.6)

    note = over(results, means)
    if len(fitted := where(means, resampled=FIT)["contrast"].unique()):
        note += (
            f" The study has few or none of the pairs for {', '.join(fitted)}, so the estimate "
            "comes from a least-squares fit to all encodings. An interaction that "
            "the fit leaves out can pass for an effect."
        )
    place, rows = groups[0]
    sizes = (f"{row.contrast} is {number(row.value, '+.1f')}" for row in rows.itertuples())
    alt = f"On {results.label(place)}, {'; '.join(sizes)}."
    return Drawn(stack(data), figure, note=note.strip(), alt=alt)


def contrasts(results: AnalysedStudy) -> Drawn:
    data = gather(results, "contrasts", results.places(list(results.sizes())), PAIRS)
    # The headlines come first, so that a shortened table keeps them.
    places = with_cited(results, [*results.headlines(), *results.key_places()], "contrasts")
    shown = gather(results, "contrasts", places, PAIRS).dropna(subset="value")
    if shown.empty:
        raise LacksDataError(PAIRS)
    header = ["Contrast", "Over", "Pairs", "Seeds", "Difference", "Interval", "p", "Holm p"]
    blocks = []
    for place, family in by_place(shown):
        rows = [
            [
                row.contrast,
                NONE if pd.isna(row.resampled) else row.resampled,
                str(row.pairs),
                str(row.seeds),
                number(row.value, "+.1f"),
                bounds(row, "+.1f"),
                p_value(row.p),
                (Strong if row.p_holm <= ALPHA else str)(p_value(row.p_holm)),
            ]
            for row in family.itertuples()
        ]
        anchors = [anchor("contrasts", place, name) for name in family["contrast"]]
        blocks.append(Block(results.label(place), header, rows, labels=2, anchors=anchors))
    return Drawn(data, blocks=blocks, note=over(results, shown))


def figure7_positions_embeddings(results: AnalysedStudy) -> Drawn:
    needs = "CPE and TPE with both E0 and E1, in one experiment"
    places = with_cited(results, results.key_places(), "figure7_positions_embeddings")
    every = gather(results, "accuracies", places, needs)
    every = every[every["PE"].isin(["CPE", "TPE"]) & every["E"].isin(["E0", "E1"])]
    groups = [(p, rows) for p, rows in by_place(every) if rows.groupby(["PE", "E"]).ngroups >= 4]
    if not groups:
        raise LacksDataError(needs)
    note, warning = READING_LINES, ""
    data = stack([rows for _, rows in groups])
    matched = [(p, _matched(rows, ["PE", "E"], results.factors(p[0]))) for p, rows in groups]
    if any(rows.empty for _, rows in matched):
        note, warning = "", confounding(results, data, "each mean")
    elif sum(len(rows) for _, rows in matched) < len(data):
        groups, data = matched, stack([rows for _, rows in matched])
        shown = data.groupby(["experiment", "label"]).ngroups
        warning = f"Only the {shown} encodings that form all four combinations of PE and E, with "
        warning += "the other factors equal, are drawn."
    colours = style.palette(results)
    cells = data.groupby(["experiment", "test_set", "PE", "E"])["value"]
    if cells.size().max() > 1:
        note = f"A small point is an encoding, and a large one the mean of several. {note}".strip()
    elif data["seeds"].max() > 1:
        note = "Each point is one encoding, averaged over its seeds."
    else:
        note = "Each point is a single run, so the lines' slopes may differ by luck."
    figure, panels = style.panels(len(groups), 4, 1.9, sharey=True)
    markers = {"E0": "o", "E1": "s"}
    looks: dict[str, Any] = {"x": "PE", "y": "value", "hue": "E", "palette": colours}
    looks |= {"order": ["CPE", "TPE"], "hue_order": list(markers)}
    for axes, (place, rows) in zip(panels, groups, strict=True):
        name_panel(axes, place)
        if len(rows) > 4:
            style.strip(axes, rows, dodge=True, jitter=0.15, **looks)
        lines = {"markers": list(markers.values()), "lw": 1.4, "ms": 6}
        lines |= {"mec": style.PAPER, "mew": 0.6}
        sns.pointplot(rows, ax=axes, dodge=0.4, errorbar=None, legend=False, **lines, **looks)
        axes.axhline(results.shortcut(place), **style.SHORTCUT)
        axes.set(xlim=(-0.5, 1.5), ylim=(-3, 103), xlabel="", ylabel="")
        axes.grid(axis="y")
        style.title(axes, with_shortcut(results, place))
    style.label_rows(panels, "Accuracy (%)")
    keys = [style.key(e, colours[e], m, "-") for e, m in markers.items()]
    style.legend(figure, [*keys, style.shortcut_key()])
    data = data.assign(cell_mean=cells.transform("mean"))
    place, rows = groups[0]
    means = rows.groupby(["PE", "E"])["value"].mean().items()
    alt = "; ".join(f"{' with '.join(cell)} scores {number(mean)}" for cell, mean in means)
    return Drawn(data, figure, note=note, warning=warning, alt=f"On {results.label(place)}, {alt}.")


def _matched(rows: pd.DataFrame, crossed: list[str], columns: list[str]) -> pd.DataFrame:
    """The rows whose other `columns` occur with both levels of every crossed factor."""
    others = [column for column in columns if column not in crossed]
    return rows[rows.groupby(others)[crossed[0]].transform("size") == 2 ** len(crossed)]


def table8_bias_mask(results: AnalysedStudy) -> Drawn:
    for name, test_set in results.in_role("structure"):
        every = where(results.scores, experiment=name, test_set=test_set)
        every = where(every[every["B"].isin(["B0", "B1"])], metric=results.metric(name))
        if len(runs := _matched(every, ["B"], [*results.factors(name), "seed"])):
            break
    else:
        raise LacksDataError("a structure test set, and two runs on it that differ in B alone")
    data = runs.groupby(["experiment", "test_set", "M", "B"])["accuracy"]
    data = data.agg(runs="size", mean="mean", variance="var").reset_index()
    data["variance"] /= 100**2
    data["shortcut"] = results.shortcut((name, test_set))
    cells = {
        (row.M, row.B): [str(row.runs), number(row.mean), number(row.variance, ".4f")]
        for row in data.itertuples()
    }
    rows = [
        [mask, *(cell for bias in ("B0", "B1") for cell in cells.get((mask, bias), [NONE] * 3))]
        for mask in results.ordered("M", data["M"])
    ]
    header = ["Mask", *(f"{b} {x}" for b in ("B0", "B1") for x in ("runs", "mean", "variance"))]
    return Drawn(
        data,
        blocks=[Block(with_shortcut(results, (name, test_set)), header, rows)],
        note=f"{len(runs)} of {len(every)} runs have such a twin." * (len(runs) < len(every)),
        warning=confounding(results, runs, "a difference between masks"),
    )
