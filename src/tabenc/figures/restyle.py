"""Give the figures the look of a user's style file.

Most of its settings just take the place of tabenc's. But the drawers choose sizes and widths in
proportion to each other, and a height for each row of text. So they draw at tabenc's own font size,
line width and marker size, and `adjust` then scales the whole figure to the user's.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib import RcParams, rcParams
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PathCollection
from matplotlib.colors import to_hex, to_rgb
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, font_scalings
from matplotlib.legend import Legend
from matplotlib.lines import Line2D
from matplotlib.rcsetup import cycler

from tabenc.figures import style
from tabenc.figures.style_file import USED, Settings

# The settings that `adjust` applies, and that the drawers never see.
ADJUSTED = ("font.size", "lines.linewidth", "lines.markersize", "axes.grid", "axes.titlelocation")
TEXT_SIZES: tuple[Any, ...] = (
    *("axes.titlesize", "axes.labelsize", "xtick.labelsize", "ytick.labelsize"),
    *("legend.fontsize", "legend.title_fontsize"),
)
logger = logging.getLogger(__name__)


@contextmanager
def styled(settings: Settings) -> Iterator[RcParams]:
    """Draw in this block with tabenc's look, as the settings change it. Yields those it uses."""
    if unused := [key for key in settings if not USED.fullmatch(key)]:
        logger.warning("analysis.style: the figures do not use %s", ", ".join(unused))
    own = RcParams({key: value for key, value in settings.items() if key not in unused})
    # From the defaults, so that a user's matplotlibrc cannot break a layout.
    with matplotlib.style.context(["default", style.RC]):
        rcParams.update({key: value for key, value in own.items() if key not in ADJUSTED})
        if own:
            rcParams.update(_text_sizes(own) | _colours(own) | _installed_font())
        style.name_shades(style.SHADES | _shades(own))
        style.OWN_CYCLE[:] = _cycle(own)
        try:
            yield own
        finally:
            style.OWN_CYCLE.clear()
            style.name_shades(style.SHADES)


def adjust(figure: Figure, own: RcParams) -> None:
    """Apply the settings of ADJUSTED to a figure that is drawn, and not yet laid out."""
    text, line, marker = (scale(own, key) for key in ADJUSTED[:3])
    figure.set_figheight(figure.get_figheight() * max(text, 1))
    for free in [*figure.texts, *(one for axes in figure.axes for one in axes.texts)]:
        free.set_fontsize(float(free.get_fontsize()) * text)
    if (line, marker) != (1, 1):
        _scale_marks(figure, line, marker)
    for axes in figure.axes:
        if "axes.grid" in own and _is_a_plot(axes):
            axes.grid(False)
            axes.grid(own["axes.grid"], axis=rcParams["axes.grid.axis"])
        if (place := own.get("axes.titlelocation", "left")) != "left":
            axes.set_title(axes.get_title("left"), loc=place)
            axes.set_title("", loc="left")


def scale(own: RcParams, key: Any) -> float:
    """The user's size over tabenc's."""
    return float(own.get(key, rcParams[key]) / rcParams[key])


def _scale_marks(figure: Figure, line: float, marker: float) -> None:
    """Scale the lines and markers of the data and the legends, and not the axes' own."""
    marks: list[Any] = [one for axes in figure.axes for one in (*axes.lines, *axes.collections)]
    marks += [key for legend in figure.findobj(Legend) for key in legend.legend_handles]
    for mark in marks:
        if isinstance(mark, Line2D):
            mark.set_linewidth(mark.get_linewidth() * line)
            mark.set_markersize(mark.get_markersize() * marker)
        elif isinstance(mark, LineCollection):
            mark.set_linewidth(np.multiply(mark.get_linewidth(), line).tolist())
        elif isinstance(mark, PathCollection):
            mark.set_sizes(mark.get_sizes() * marker**2)


def _is_a_plot(axes: Axes) -> bool:
    """Whether it has ticks to rule, and is no heat map, picture or colour bar."""
    marks = (*axes.images, *axes.collections)
    return len(axes.get_xticks()) > 0 and all(mark.get_array() is None for mark in marks)


def _text_sizes(own: RcParams) -> dict[Any, Any]:
    """Each kind of text's size in points: the user's, or else tabenc's scaled by `font.size`."""
    factor, sizes = scale(own, "font.size"), {}
    for key in TEXT_SIZES:
        size = rcParams[key] or "medium"
        if isinstance(size, str):
            sizes[key] = font_scalings[size] * rcParams["font.size"] * factor
        elif key not in own:
            sizes[key] = size * factor
    return sizes


def _colours(own: RcParams) -> dict[Any, Any]:
    """The settings that follow from the user's colours."""
    # A cycle gives only its colours, since dashes and markers have meanings of their own.
    found: dict[Any, Any] = {"axes.prop_cycle": cycler(color=_cycle(own) or style.SPARE)}
    for tick in ("xtick", "ytick"):
        if f"{tick}.color" in own and f"{tick}.labelcolor" not in own:
            found[f"{tick}.labelcolor"] = "inherit"
    return found


def _cycle(own: RcParams) -> list[str]:
    colours = own["axes.prop_cycle"].by_key().get("color", []) if "axes.prop_cycle" in own else []
    return list(dict.fromkeys(map(to_hex, colours)))


def _shades(own: RcParams) -> dict[str, str]:
    """The colours of `style.SHADES` that the user's text, background and cycle change."""
    found = {style.ACCENT: colours[0]} if (colours := _cycle(own)) else {}
    if own.keys() & {"text.color", "axes.facecolor", "figure.facecolor"}:
        backgrounds = rcParams["axes.facecolor"], rcParams["figure.facecolor"]
        paper = next((colour for colour in backgrounds if colour != "none"), "white")
        ink, paper = np.array([to_rgb(rcParams["text.color"]), to_rgb(paper)])
        for name, share in {
            style.INK: 1,
            style.GREY: 0.68,
            style.FAINT: 0.12,
            style.PAPER: 0,
        }.items():
            found[name] = to_hex(tuple(share * ink + (1 - share) * paper))
    return found


def _installed_font() -> dict[Any, Any]:
    """The families that this machine has. Matplotlib would warn of the others for every word."""
    families = []
    for family in rcParams["font.family"]:
        try:
            findfont(FontProperties(family=[family]), fallback_to_default=False)
            families.append(family)
        except ValueError:
            generic: Any = f"font.{family}"  # as in font.serif, which lists fonts
            names = ", ".join(rcParams.get(generic) or [family])
            logger.warning("analysis.style: this machine has no font %s", names)
    return {"font.family": families or ["DejaVu Sans"]}
