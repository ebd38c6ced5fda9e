"""The result of drawing a figure or table, and the formatting of its numbers."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import product
from math import isnan
from typing import Any, NamedTuple

import pandas as pd
from matplotlib.figure import Figure

from tabenc.analysis.analysed_study import AnalysedStudy, Place
from tabenc.analysis.claims import CLAIMS
from tabenc.encoding.grid import possible
from tabenc.scoring.scored_study import stack

NONE = "–"
INCOMPLETE_GRID = "The grid is incomplete"
IMPROVING = "†"
A_RUN = "at least one finished run"


class LacksDataError(Exception):
    """The study lacks what an item needs. The message completes "This needs …"."""


class Strong(str):
    """A cell in bold."""


class Block(NamedTuple):
    """A table, or one part of it, as text."""

    title: str
    header: list[str]
    rows: list[list[str]]
    labels: int = 1  # this many columns are words, and the rest numbers
    footer: int = 0  # this many last rows stay when the table is shortened
    anchors: Sequence[str] = ()  # an HTML anchor for each row, if a verdict may link to the rows


@dataclass
class Drawn:
    data: pd.DataFrame  # the CSV behind it
    figure: Figure | None = None
    blocks: list[Block] = field(default_factory=list)
    note: str = ""  # what the caption must add for this study
    warning: str = ""  # like `note`, but also printed in the figure, so that a copy keeps it
    alt: str = ""  # what a figure shows, for a reader who cannot see it
    # The experiments that it uses, if `data` does not name them.
    experiments: list[str] | None = None


def gather(results: AnalysedStudy, name: str, places: Sequence[Place], needs: str) -> pd.DataFrame:
    """A statistic's rows for these test sets."""
    rows = stack([results.at(name, place) for place in places])
    if rows.empty:
        raise LacksDataError(needs)
    return rows


def by_place(rows: pd.DataFrame) -> list[tuple[Place, pd.DataFrame]]:
    return list(rows.groupby(["experiment", "test_set"], sort=False))


def confounding(results: AnalysedStudy, rows: pd.DataFrame, mean: str) -> str:
    """The warning that a `mean` over these encodings needs, unless they make a full grid."""
    warning = ""
    for name, own in rows.groupby("experiment"):
        cells = own[results.factors(str(name))].drop_duplicates()
        grid = pd.DataFrame(product(*(cells[f].unique() for f in cells)), columns=cells.columns)
        if len(cells) < sum(map(possible, grid["T"], grid["M"])):
            return f"{INCOMPLETE_GRID}, so {mean} is confounded with the other factors."
        if len(cells) < len(grid):
            warning = "Some masks exist only with T2, so M is confounded with T."
    return warning


def anchor(stem: str, place: Place, row: str) -> str:
    """The name under which the page can link to a row of a table."""
    return re.sub(r"[^\w.:]+", "-", "--".join([stem, *place, row]))


def with_cited(results: AnalysedStudy, places: Sequence[Place], stem: str) -> list[Place]:
    """These test sets, and those of the verdicts that link to that item."""
    citing = [claim.text for claim in CLAIMS if stem in (claim.figure, claim.table)]
    verdicts = results["claims"].dropna(subset="test_set")
    cited = verdicts.loc[verdicts["claim"].isin(citing), ["experiment", "test_set"]]
    return list(dict.fromkeys([*places, *cited.itertuples(index=False, name=None)]))


def with_shortcut(results: AnalysedStudy, place: Place, label: str | None = None) -> str:
    """The heading of a test set's accuracies, which includes the shortcut's accuracy."""
    shortcut, baseline = results.shortcut(place), results.baseline(place)
    also = "" if baseline in (None, shortcut) else f"; ignore-LIMIT: {baseline:.1f}"
    return f"{label or results.label(place)} (shortcut: {shortcut:.1f}{also})"


def marked(row: Any) -> str:
    """The name of a row of accuracies, marked if one of its runs was still improving."""
    return spaced(row.label) + f" {IMPROVING}" * row.still_improving


def spaced(label: str) -> str:
    """An encoding and its variant as words, between which a line may break."""
    return label.replace("+", " ")


def unless_labelled(results: AnalysedStudy, name: str, encoding: object) -> str:
    """A model's published name; or its code, if the user has a label that will take its place."""
    code = str(encoding)
    return code if code in results.study.analysis.labels_by_code else name


def in_variant(name: str, variant: str) -> str:
    return f"{name}, {spaced(variant)}" if variant else name


def number(value: float, form: str = ".1f") -> str:
    return NONE if isnan(value) else format(value, form).replace("-", "−")


def p_value(p: float) -> str:
    return "<0.001" if p < 0.001 else number(p, ".3f")


def bounds(row: Any, form: str = ".1f") -> str:
    return NONE if isnan(row.low) else f"[{number(row.low, form)}, {number(row.high, form)}]"


def estimate(row: Any) -> str:
    """Such as `81.3 [79.0, 83.1]`, or the value alone if it has no interval."""
    mark = f" {IMPROVING}" * getattr(row, "still_improving", False)
    return number(row.value) + f" {bounds(row)}" * (not isnan(row.low)) + mark
