"""The ANOVA's tables, and the checks of its residuals."""

from math import isnan
from typing import Any

import pandas as pd
import seaborn as sns
from matplotlib.patches import Patch

from tabenc.analysis.analysed_study import AnalysedStudy
from tabenc.analysis.anova import RESIDUAL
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
    by_place,
    gather,
    number,
    p_value,
    with_cited,
)
from tabenc.figures.ranking import leading_places

ACROSS = 6
VARIETY = (
    "runs of several encodings, with scores that differ, for at least one term to be estimable"
)
RESIDUALS = "an ANOVA that leaves 3 or more residual degrees of freedom: more runs, or fewer terms"


def term_name(term: str) -> str:
    return term.replace(":", " × ")


def table2_anova(results: AnalysedStudy) -> Drawn:
    # The headlines come first, since a table that is too long for a page loses its end.
    places = [*results.headlines(), *results.places(results.main_experiments())]
    data = gather(results, "anova", list(dict.fromkeys(places)), VARIETY)
    if data["eta2"].isna().all():
        raise LacksDataError(VARIETY)

    def cell(row: Any) -> str:
        if row.term == RESIDUAL:
            return str(row.df)
        if isnan(row.eta2):
            return NONE
        text = f"{row.eta2:.3f} ({p_value(row.p)}){'*' * (row.p_holm <= ALPHA)}"
        return Strong(text) if row.p <= ALPHA else text

    blocks = []
    for name, tables in data.groupby("experiment", sort=False):
        groups = by_place(tables)
        terms = [term_name(term).replace(RESIDUAL, "Residual df") for term in groups[0][1]["term"]]
        for start in range(0, len(groups), ACROSS):
            chunk = groups[start : start + ACROSS]
            columns = [list(map(cell, table.itertuples())) for _, table in chunk]
            rows = [list(row) for row in zip(terms, *columns, strict=True)]
            blocks.append(
                Block(str(name), ["Term", *(place[1] for place, _ in chunk)], rows, footer=1)
            )
    return Drawn(data, blocks=blocks, note=_notes(data))


def _leading(results: AnalysedStudy) -> pd.DataFrame:
    places = with_cited(results, leading_places(results), "effect_sizes")
    if (shown := gather(results, "anova", places, VARIETY))["eta2"].isna().all():
        raise LacksDataError(VARIETY)
    return shown


def variance_shares(results: AnalysedStudy) -> Drawn:
    data = _leading(results).dropna(subset="eta2")
    data = data[data["term"] != RESIDUAL]
    shades = {"Holm p ≤ 0.05": style.ACCENT, "may be chance": "#B8C2CC"}
    bars = data.assign(
        term=data["term"].map(term_name),
        kind=(data["p_holm"] <= ALPHA).map(dict(zip((True, False), shades, strict=True))),
    )
    order = list(bars["term"].unique())
    groups, height = by_place(bars), 0.15 * len(order) + 0.8
    figure, panels = style.panels(len(groups), 3, height, sharex=True, sharey=True)
    for axes, (place, rows) in zip(panels, groups, strict=True):
        name_panel(axes, place, list(data["term"].unique()))
        looks = {"hue": "kind", "palette": shades, "order": order, "saturation": 1, "dodge": False}
        sns.barplot(rows, x="eta2", y="term", errorbar=None, legend=False, ax=axes, **looks)
        axes.set_xlabel("Share of variance (η²)", visible=True)
        axes.set_ylabel("")
        axes.tick_params(labelbottom=True)
        axes.grid(axis="x")
        style.title(axes, results.label(place), labelled=True)
    style.legend(figure, [Patch(color=shade, label=kind) for kind, shade in shades.items()])
    largest = [(place, rows.loc[rows["eta2"].idxmax()]) for place, rows in groups]
    alt = [
        f"On {results.label(p)}, {top.term} explains most: {top.eta2:.3f}." for p, top in largest
    ]
    return Drawn(data, figure, alt=" ".join(alt))


def effect_sizes(results: AnalysedStudy) -> Drawn:
    shown = _leading(results)
    blocks = [
        _in_full(results.label(place), table)._replace(
            anchors=[anchor("effect_sizes", place, term) for term in table["term"]]
        )
        for place, table in by_place(shown)
    ]
    return Drawn(results["anova"], blocks=blocks, note=_notes(shown))


def _in_full(title: str, table: pd.DataFrame) -> Block:
    rows = [
        [term_name(row.term), str(row.df), number(row.F, ".2f")]
        + [number(row.design_effect, ".2f"), p_value(row.p), _flagged(row.p_holm)]
        + [number(size, ".3f") for size in (row.eta2, row.partial_eta2, row.omega2)]
        for row in table.itertuples()
    ]
    header = ["Term", "df", "F", "Design effect", "p", "Holm p", "η²", "Partial η²", "ω²"]
    return Block(title, header, rows, footer=1)


def _flagged(p: float) -> str:
    return Strong(p_value(p)) if p <= ALPHA else p_value(p)


def _notes(data: pd.DataFrame) -> str:
    """Each reason once, with the terms that it concerns."""
    sentences = []
    for note, rows in data.dropna(subset="note").groupby("note", sort=False):
        if (rows["term"] == RESIDUAL).all():
            subjects = [" / ".join(place) for place, _ in by_place(rows)]
        else:
            subjects = list(map(term_name, rows["term"].unique()))
            if data["experiment"].nunique() > 1:
                subjects[-1] += f" (in {', '.join(rows['experiment'].unique())})"
        sentences.append(f"{', '.join(subjects)}: {note}.")
    return " ".join(sentences)


def residuals(results: AnalysedStudy) -> Drawn:
    data = gather(results, "residuals", leading_places(results), RESIDUALS)
    groups, colours = by_place(data), style.palette(results)
    figure, panels = style.panels(2 * len(groups), 2, 1.8, sharex="col", sharey=True)
    for (place, rows), left, right in zip(groups, panels[::2], panels[1::2], strict=True):
        left.axhline(0, color=style.GREY, lw=0.7)
        style.points(left, rows, "fitted", "residual", colours, s=10, alpha=0.75)
        left.set(xlabel="Fitted accuracy (%)", ylabel="Residual (points)")
        style.title(left, results.label(place))
        right.axline((0, 0), slope=rows["residual"].std(), color=style.GREY, lw=0.7)
        style.points(right, rows, "normal_quantile", "residual", colours, s=10, alpha=0.75)
        right.set(xlabel="Normal quantile")
    used = results.ordered("M", data["M"])
    style.legend(figure, [style.key(mask, colours[mask]) for mask in used])
    reach = f"{number(data['residual'].min())} to {number(data['residual'].max())}"
    return Drawn(data, figure, alt=f"The residuals run from {reach} points.")


def diagnostics(results: AnalysedStudy) -> Drawn:
    data = results["diagnostics"]
    if data.empty:
        raise LacksDataError(RESIDUALS)
    rows = [
        [results.label((row.experiment, row.test_set)), row.metric, str(row.runs)]
        + [number(row.residual_sd, ",.1f")]
        + [_flagged(p) for p in (row.normal_p, row.equal_spread_p, row.lack_of_fit_p, row.seed_p)]
        for row in data.itertuples()
    ]
    header = ["Test set", "Metric", "Runs", "Residual SD", "Normal", "Equal spread", "Fit", "Seed"]
    return Drawn(data, blocks=[Block("", header, rows, labels=2)])
