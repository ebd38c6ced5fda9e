"""What each factor does, and what two do together."""

from collections.abc import Callable
from textwrap import fill

import pandas as pd

from tabenc.analysis.contrasts import FIT
from tabenc.analysis.intervals import ALPHA
from tabenc.analysis.stored import Results
from tabenc.figures import style
from tabenc.figures.drawn import (
    NONE,
    Block,
    Drawn,
    Needs,
    Strong,
    bounds,
    by_place,
    confounding,
    gather,
    number,
    p_value,
    resampled,
    with_shortcut,
)
from tabenc.scoring.stored import stack, where

PAIRS = "encodings that differ in one factor alone"


def figure2_differences(results: Results) -> Drawn:
    return _differences(results, lambda factor: factor not in ("T", "B"), "M, PE or E")


def figure5_differences(results: Results) -> Drawn:
    return _differences(results, lambda factor: factor in ("T", "B"), "T or B")


def _differences(results: Results, wanted: Callable[[str], bool], names: str) -> Drawn:
    needs = f"encodings that differ in {names} alone"
    means = gather(results, "contrasts", results.key_places(), needs)
    means = means.dropna(subset=["value", "first"])
    means = means[means["factor"].isin(list(filter(wanted, results.factors())))]
    if means.empty:
        raise Needs(needs)
    groups, colours = by_place(means), style.palette(results)
    order = list(means["contrast"].unique())
    names_shown = [fill(name, 24, break_on_hyphens=False) for name in order]
    line = max(0.3, 0.15 * max(name.count("\n") + 1 for name in names_shown))
    figure, panels = style.panels(len(groups), 4, line * len(order) + 1, sharey=True)
    data = [means.assign(kind="mean")]
    for axes, (place, rows) in zip(panels, groups, strict=True):
        axes.axvline(0, color=style.GREY, lw=0.8)
        for row in rows.itertuples():
            pairs = where(results.at("pairs", place), contrast=row.contrast)
            data.append(pairs.rename(columns={"difference": "value"}).assign(kind="pair"))
            at = order.index(row.contrast)
            spread = at + style.jitter(len(pairs), 0.28)
            axes.scatter(pairs["difference"], spread, 13, colours[row.first], alpha=0.6, lw=0)
        heights = [order.index(name) for name in rows["contrast"]]
        style.whiskers(axes, rows, heights, style.INK)
        fills = [style.INK if p <= ALPHA else "white" for p in rows["p_holm"]]
        axes.scatter(rows["value"], heights, 24, fills, marker="D", edgecolors=style.INK, zorder=4)
        axes.set_xlabel("Difference (points)")
        axes.grid(axis="x")
        style.title(axes, results.label(place), labelled=max(map(len, order)) > 12)
    panels[0].set_yticks(range(len(order)), names_shown)
    panels[0].set_ylim(len(order) - 0.4, -0.6)

    sampled = means[means["low"].notna() & (means["resampled"] != FIT)]
    note = resampled(sampled) if len(sampled) else ""
    if len(fitted := where(means, resampled=FIT)["contrast"].unique()):
        note += (
            f" The study has few or none of the pairs for {', '.join(fitted)}, so the estimate "
            "comes from a least-squares fit to all encodings. An interaction that "
            "the fit leaves out can pass for an effect."
        )
    if means["low"].isna().any():
        note += " One or two comparisons give no interval, nor do differences that are all equal."
    return Drawn(stack(data), figure, note=note.strip())


def contrasts(results: Results) -> Drawn:
    data = gather(results, "contrasts", results.places(list(results.sizes())), PAIRS)
    shown = gather(results, "contrasts", results.key_places(), PAIRS).dropna(subset="value")
    if shown.empty:
        raise Needs(PAIRS)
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
        blocks.append(Block(results.label(place), header, rows, labels=2))
    return Drawn(data, blocks=blocks)


def figure7_positions_embeddings(results: Results) -> Drawn:
    needs = "CPE and TPE with both E0 and E1, in one experiment"
    every = gather(results, "accuracies", results.key_places(), needs)
    every = every[every["PE"].isin(["CPE", "TPE"]) & every["E"].isin(["E0", "E1"])]
    groups = [(p, rows) for p, rows in by_place(every) if rows.groupby(["PE", "E"]).ngroups >= 4]
    if not groups:
        raise Needs(needs)
    note, warning = "Lines that are not parallel show an interaction.", ""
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
    figure, panels = style.panels(len(groups), 4, 2.5, sharey=True)
    looks = {"E0": (-0.12, "o"), "E1": (0.12, "s")}
    for axes, (place, rows) in zip(panels, groups, strict=True):
        for level, (shift, marker) in looks.items():
            own, colour = where(rows, E=level), colours[level]
            at = (own["PE"] == "TPE") + shift + style.jitter(len(own), 0.06)
            axes.scatter(at, own["value"], 10, colour, marker=marker, alpha=0.45, lw=0)
            means = own.groupby("PE")["value"].mean()
            axes.plot([shift, 1 + shift], means, color=colour, marker=marker, mec="white", ms=8)
        axes.axhline(results.shortcut(place), **style.SHORTCUT)
        axes.set_xticks([0, 1], ["CPE", "TPE"])
        axes.set(xlim=(-0.45, 1.45), ylim=(-3, 103))
        axes.grid(axis="y")
        style.title(axes, with_shortcut(results, place))
    style.label_rows(panels, "Accuracy (%)")
    keys = [style.key(e, colours[e], m, "-") for e, (_, m) in looks.items()]
    style.legend(figure, [*keys, style.shortcut_key()])
    cells = data.groupby(["experiment", "test_set", "PE", "E"])["value"]
    data = data.assign(cell_mean=cells.transform("mean"))
    return Drawn(data, figure, note=note, warning=warning)


def _matched(rows: pd.DataFrame, crossed: list[str], columns: list[str]) -> pd.DataFrame:
    """The rows whose other `columns` occur with both levels of every crossed factor."""
    others = [column for column in columns if column not in crossed]
    return rows[rows.groupby(others)[crossed[0]].transform("size") == 2 ** len(crossed)]


def table8_bias_mask(results: Results) -> Drawn:
    for name, test_set in results.in_role("structure"):
        every = where(results.scores, experiment=name, test_set=test_set)
        every = where(every[every["B"].isin(["B0", "B1"])], metric=results.metric(name))
        if len(runs := _matched(every, ["B"], [*results.factors(name), "seed"])):
            break
    else:
        raise Needs("a structure test set, and two runs on it that differ in B alone")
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
