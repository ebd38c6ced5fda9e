"""The look that all figures share."""

from collections.abc import Sequence
from itertools import cycle
from math import ceil
from textwrap import fill, wrap
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib import rcParams
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import get_named_colors_mapping, to_hex
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.textpath import text_to_path

from tabenc.analysis.analysed_study import AnalysedStudy

WIDTH = 6.5  # inches: a letter page between margins of an inch
SMALLEST = 7  # points
# Matplotlib knows these colours by name, so that a user's style file can change what they are.
INK, GREY, FAINT = "tabenc:ink", "tabenc:grey", "tabenc:faint"
PAPER, ACCENT = "tabenc:paper", "tabenc:accent"  # the inside of a hollow marker; a bar of no level
SHADES = {INK: "#1f2933", GREY: "#66717c", FAINT: "#e4e8ec", PAPER: "#ffffff", ACCENT: "#0072B2"}
SHORTCUT: dict[str, Any] = {"color": INK, "lw": 1, "ls": "--"}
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
# Colours for users' levels. They differ from the masks' colours and from each other under every
# kind of colour blindness.
SPARE = ("#9977FF", "#773311", "#DDBB77", "#333399", "#662266", "#AACCAA", "#668844", "#775577")
OWN_CYCLE: list[str] = []  # the colour cycle of the user's style file, while that is in use

RC: dict[Any, Any] = {
    # A browser that lacks the first takes the second, whose letters are about as wide.
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "font.size": 8,
    "text.parse_math": False,  # a $ in a name is a dollar sign
    "text.hinting": "none",  # or the layout measures text narrower than a PDF prints it
    "text.color": INK,
    "axes.labelcolor": INK,
    "axes.edgecolor": GREY,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 8,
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
    "xtick.labelsize": SMALLEST,
    "ytick.labelsize": SMALLEST,
    "legend.frameon": False,
    "legend.columnspacing": 1.0,
    "legend.handletextpad": 0.4,
    "legend.fontsize": SMALLEST,
    "figure.constrained_layout.h_pad": 0.06,
    "figure.constrained_layout.w_pad": 0.06,
    "pdf.fonttype": 42,  # publishers refuse Type 3
    "svg.fonttype": "none",
    "svg.hashsalt": "tabenc",  # equal figures give equal files
}


def name_shades(shades: dict[str, str]) -> None:
    """Tell matplotlib which colour each of the names in SHADES stands for."""
    for name, colour in shades.items():  # `update` would leave the old ones in its cache
        get_named_colors_mapping()[name] = colour


name_shades(SHADES)


def palette(results: AnalysedStudy) -> dict[str, str]:
    """One colour for each level of the study. A user's masks and swept levels take spare ones.

    A style file's colour cycle comes before those. Each factor's levels take it from its start,
    first those that the study runs, and then go on with colours that it lacks.
    """
    levels = [level for found in results.levels().values() for level in found]
    own = [level for level in dict.fromkeys(levels) if level not in COLOURS]
    colours = COLOURS | dict(zip(own, cycle(SPARE)))
    if OWN_CYCLE:
        for factor, found in results.levels().items():
            in_use = results.ordered(factor, results.runs[factor].dropna())
            order = list(dict.fromkeys([*in_use, *found]))
            rest = [*(colours[level] for level in order[len(OWN_CYCLE) :]), *SPARE]
            colours |= zip(order, dict.fromkeys(map(to_hex, OWN_CYCLE + rest)), strict=False)
    return colours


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


def _room(key: Any) -> float:
    """How much text fits at the size that this setting now has, as a share of what does at ours."""
    return RC[key] / FontProperties(size=rcParams[key]).get_size_in_points()


def title(axes: Axes, text: str, labelled: bool = False) -> None:
    """Set a title that wraps at the panel's width, which is smaller if the rows are `labelled`."""
    spec = axes.get_subplotspec()
    across = spec.get_gridspec().ncols / len(spec.colspan) if spec else 1
    characters = (76 - 24 * labelled) * _room("axes.titlesize")
    width, kept = max(int(characters / across), 16), text.replace(": ", ":\xa0")
    axes.set_title(fill(kept, width, break_on_hyphens=False).replace("\xa0", " "))


def across_figure(figure: Figure, text: str, size: float) -> str:
    """The text in lines that fit the figure's width, in the font in use and at that size."""
    font, room = FontProperties(size=size), 0.985 * 72 * figure.get_figwidth()
    for characters in range(116, 0, -4):
        lines = wrap(text, characters)
        widths = (text_to_path.get_text_width_height_descent(one, font, False)[0] for one in lines)
        if all(width <= room for width in widths):
            break
    return "\n".join(lines)


def label_rows(panels: Sequence[Axes], text: str) -> None:
    for axes in panels:
        if (spec := axes.get_subplotspec()) and spec.is_first_col():
            axes.set_ylabel(text)


def whiskers(axes: Axes, rows: pd.DataFrame, at: Any, colour: Any, upright: bool = False) -> None:
    draw = axes.vlines if upright else axes.hlines
    draw(at, rows["low"].to_numpy(float), rows["high"].to_numpy(float), colour, lw=1.3, zorder=3)


def strip(axes: Axes, rows: pd.DataFrame, **looks: Any) -> None:
    """Seaborn's strip plot, with the same jitter each time. It draws from NumPy's global state."""
    state = np.random.get_state()
    np.random.seed(0)
    sns.stripplot(rows, ax=axes, size=3.2, alpha=0.55, linewidth=0, legend=False, **looks)
    np.random.set_state(state)


def points(axes: Axes, rows: pd.DataFrame, x: str, y: Any, colours: Any, **looks: Any) -> None:
    """A scatter plot in the colours of the rows' masks."""
    looks = {"linewidth": 0, "legend": False, "zorder": 4} | looks
    sns.scatterplot(rows, x=x, y=y, hue="M", palette=colours, ax=axes, **looks)


def key(label: str, colour: str, marker: str = "o", line: Any = "none") -> Line2D:
    return Line2D([], [], color=colour, marker=marker, ms=5, linestyle=line, label=label)


def shortcut_key() -> Line2D:
    return Line2D([], [], label="shortcut", **SHORTCUT)


def legend(figure: Figure, keys: Sequence[Artist], across: int = 8) -> None:
    fitting = max(1, int(across * _room("legend.fontsize")))
    figure.legend(handles=keys, loc="outside upper left", ncols=min(across, fitting, len(keys)))


def heat_map(axes: Axes, values: pd.DataFrame, form: str | None) -> Any:
    """Accuracies from 0 to 100, printed in their cells if given a form. NaN leaves one blank."""
    words = {"annot": bool(form), "fmt": form, "annot_kws": {"size": SMALLEST, "in_layout": False}}
    looks = {
        "cmap": rcParams["image.cmap"],
        "vmin": 0,
        "vmax": 100,
        "cbar": False,
        "linewidths": 0.5,
    }
    # Given labels, seaborn draws the whole figure to see whether they overlap.
    unlabelled = {"xticklabels": False, "yticklabels": False}
    sns.heatmap(values, ax=axes, linecolor=PAPER, **unlabelled, **words, **looks)
    axes.set_xticks(np.arange(values.shape[1]) + 0.5, list(map(str, values.columns)), rotation=0)
    axes.set_yticks(np.arange(values.shape[0]) + 0.5, list(map(str, values.index)), rotation=0)
    axes.set(xlabel="", ylabel="")
    axes.tick_params(length=0)
    return axes.collections[0]


def colour_bar(figure: Figure, mesh: Any, beside: Sequence[Axes]) -> None:
    shrink = min(1, 3 / figure.get_figheight())
    bar = figure.colorbar(mesh, ax=beside, label="Accuracy (%)", shrink=shrink, pad=0.015)
    bar.ax.spines[:].set_visible(False)


def mark(axes: Axes, x: float, y: float, text: str, size: float, colour: str = INK) -> None:
    """Text inside a panel, which the layout need not make room for."""
    axes.text(x, y, text, size=size, color=colour, ha="center", va="center", in_layout=False)
