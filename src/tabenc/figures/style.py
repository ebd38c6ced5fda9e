"""The look that all figures share."""

from collections.abc import Sequence
from itertools import cycle
from math import ceil
from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from tabenc.analysis.stored import Results

WIDTH = 9.6  # inches
INK, GREY, FAINT = "#1f2933", "#66717c", "#e4e8ec"
SHORTCUT: dict[str, Any] = {"color": INK, "lw": 1, "ls": "--"}
HEAT = "viridis"
MARKERS = "os^DvPX<>*"

# From the palettes of Okabe and Ito and of Paul Tol, so that colour-blind readers can tell the
# levels of a factor apart.
COLOURS = {
    **{"T0": "#999933", "T1": "#88CCEE", "T2": "#332288"},
    **{"M0": "#444444", "M1": "#0072B2", "M2": "#E69F00", "M3": "#009E73"},
    **{"M4": "#D55E00", "M5": "#56B4E9", "M6": "#CC79A7"},
    **{"CPE": "#DDAA33", "TPE": "#882255"},
    **{"B0": "#AAAAAA", "B1": "#117733"},
    **{"E0": "#CC6677", "E1": "#004488"},
}
# For users' levels: apart from the masks' and from each other, under every kind of vision.
SPARE = ("#9977FF", "#773311", "#DDBB77", "#333399", "#662266", "#AACCAA", "#668844", "#775577")

RC: dict[Any, Any] = {
    # A browser that lacks the first takes the second, whose letters are about as wide.
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "font.size": 9,
    "text.parse_math": False,  # a $ in a name is a dollar sign
    "text.color": INK,
    "axes.labelcolor": INK,
    "axes.edgecolor": GREY,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 9,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.titley": 1.0,  # otherwise every drawing measures the axes again to place the title
    "axes.axisbelow": True,
    "grid.color": FAINT,
    "grid.linewidth": 0.6,
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "xtick.labelsize": 8,
    "ytick.labelsize": 8,
    "legend.frameon": False,
    "legend.fontsize": 8,
    "figure.constrained_layout.h_pad": 0.06,
    "figure.constrained_layout.w_pad": 0.06,
    "pdf.fonttype": 42,  # publishers refuse Type 3
    "svg.fonttype": "none",
    "svg.hashsalt": "tabenc",  # equal figures give equal files
}


def palette(results: Results) -> dict[str, str]:
    """One colour for each level of the study. A user's masks and swept levels take spare ones."""
    levels = [level for found in results.levels().values() for level in found]
    own = [level for level in dict.fromkeys(levels) if level not in COLOURS]
    return COLOURS | dict(zip(own, cycle(SPARE)))


def canvas(height: float, width: float = WIDTH) -> Figure:
    return Figure((width, height), layout="constrained")


def panels(
    count: int, across: int, height: float | Sequence[float], **shared: Any
) -> tuple[Figure, list[Axes]]:
    """`count` panels of one height or each its own, in even rows of at most `across`."""
    down = ceil(count / across)
    across = ceil(count / down)
    heights = np.maximum.reduceat(np.broadcast_to(height, count), range(0, count, across))
    figure = canvas(heights.sum() + 0.7)
    grid = figure.subplots(down, across, squeeze=False, height_ratios=heights.tolist(), **shared)
    axes = list(grid.flat)
    for unused in axes[count:]:
        unused.remove()
    return figure, axes[:count]


def title(axes: Axes, text: str, labelled: bool = False) -> None:
    """A title breaks by the width of its panel, which is less if words stand to its left."""
    spec = axes.get_subplotspec()
    across = spec.get_gridspec().ncols / len(spec.colspan) if spec else 1
    axes.set_title(fill(text, max(int((98 - 28 * labelled) / across), 14), break_on_hyphens=False))


def label_rows(panels: Sequence[Axes], text: str) -> None:
    for axes in panels:
        if (spec := axes.get_subplotspec()) and spec.is_first_col():
            axes.set_ylabel(text)


def whiskers(axes: Axes, rows: pd.DataFrame, at: Any, colour: Any, upright: bool = False) -> None:
    draw = axes.vlines if upright else axes.hlines
    draw(at, rows["low"].to_numpy(float), rows["high"].to_numpy(float), colour, lw=1.3, zorder=3)


def jitter(count: int, spread: float) -> np.ndarray:
    return np.random.default_rng(0).uniform(-spread, spread, count)


def key(label: str, colour: str, marker: str = "o", line: Any = "none") -> Line2D:
    return Line2D([], [], color=colour, marker=marker, ms=5, linestyle=line, label=label)


def shortcut_key() -> Line2D:
    return Line2D([], [], label="shortcut", **SHORTCUT)


def legend(figure: Figure, keys: Sequence[Artist], across: int = 8) -> None:
    figure.legend(handles=keys, loc="outside upper left", ncols=min(across, len(keys)))


def heat_map(axes: Axes, values: np.ndarray, form: str, size: float) -> Any:
    """Accuracies from 0 to 100, each printed in its cell. NaN leaves a cell blank."""
    down, across = values.shape
    mesh = axes.pcolormesh(
        np.arange(across + 1) - 0.5,
        np.arange(down + 1) - 0.5,
        np.ma.masked_invalid(values),
        cmap=HEAT,
        vmin=0,
        vmax=100,
        edgecolor="white",
        linewidth=0.5,
    )
    for row, column in np.argwhere(np.isfinite(values)):
        value = values[row, column]
        mark(axes, column, row, format(value, form), size, "white" if value < 52 else "black")
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)
    return mesh


def colour_bar(figure: Figure, mesh: Any, beside: Sequence[Axes]) -> None:
    shrink = min(1, 3 / figure.get_figheight())
    bar = figure.colorbar(mesh, ax=beside, label="Accuracy (%)", shrink=shrink, pad=0.015)
    bar.ax.spines[:].set_visible(False)


def mark(axes: Axes, x: float, y: float, text: str, size: float, colour: str = INK) -> None:
    """Text inside a panel, which the layout need not make room for."""
    axes.text(x, y, text, size=size, color=colour, ha="center", va="center", in_layout=False)
