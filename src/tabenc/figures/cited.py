"""Name a figure's panels in its SVG, and find them there, so that a verdict can point to one."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from tabenc.analysis.analysed_study import Place
from tabenc.figures.drawn import anchor


class Frame(NamedTuple):
    """A part of a figure, in percent of the figure's width and height."""

    left: float
    top: float
    width: float
    height: float
    is_row: bool = False  # of a panel


def name_panel(axes: Axes, place: Place, rows: Sequence[str] = ()) -> None:
    """Record that this panel shows that test set, and these rows at the heights 0, 1, 2…"""
    axes.set_gid(anchor("panel", place, str(axes.figure.axes.index(axes))))
    unseen = {"fill": False, "lw": 0, "in_layout": False, "transform": axes.get_yaxis_transform()}
    for height, row in enumerate(rows):
        band = Rectangle((0, height - 0.5), 1, 1)
        band.set(gid=anchor("row", place, row), **unseen)
        axes.add_artist(band)


def frames_of(drawing: Path, place: Place, rows: Sequence[str]) -> list[Frame]:
    """Where the panels of this test set lie in an SVG file, and these of their rows."""
    svg, frames = ElementTree.parse(drawing).getroot(), []
    panel = re.compile(re.escape(anchor("panel", place, "")) + r"\d+")
    wanted = {anchor("row", place, row) for row in rows}
    for group in svg.iterfind(".//{*}g[@id]"):
        name, path = group.attrib["id"], group.find(".//{*}path")  # a panel's first is its ground
        if path is not None and (name in wanted or panel.fullmatch(name)):
            *_, width, height = map(float, svg.attrib["viewBox"].split())
            numbers = list(map(float, re.findall(r"-?[\d.]+", path.attrib["d"])))
            across = [100 * x / width for x in numbers[::2]]
            down = [100 * y / height for y in numbers[1::2]]
            left, top = min(across), min(down)
            frames.append(Frame(left, top, max(across) - left, max(down) - top, name in wanted))
    return frames
