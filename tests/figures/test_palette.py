from itertools import combinations

import numpy as np
import pytest
from matplotlib.colors import to_rgb

from tabenc.encoding.grid import LEVELS
from tabenc.figures.style import COLOURS, SPARE

# Machado, Oliveira and Fernandes (2009), at full severity, on linear RGB.
VISION = {
    "usual": np.eye(3),
    "protan": [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    "deutan": [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    "tritan": [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]],
}
XYZ = np.array([[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]])


def lab(colour, vision):
    rgb = np.array(to_rgb(colour))
    linear = np.where(rgb > 0.04045, ((rgb + 0.055) / 1.055) ** 2.4, rgb / 12.92)
    xyz = XYZ @ np.clip(np.array(VISION[vision]) @ linear, 0, 1) / XYZ.sum(axis=1)
    x, y, z = np.where(xyz > 0.008856, np.cbrt(xyz), 7.787 * xyz + 16 / 116)
    return np.array([116 * y - 16, 500 * (x - y), 200 * (y - z)])


def closest(colours, vision):
    pairs = combinations(colours, 2)
    return min((np.linalg.norm(lab(a, vision) - lab(b, vision)), a, b) for a, b in pairs)


@pytest.mark.parametrize("vision", VISION)
def test_colours_that_share_a_panel_stay_apart(vision):
    groups = {f: [COLOURS[v] for v in levels if v in COLOURS] for f, levels in LEVELS.items()}
    groups["M"] += SPARE
    for colours in groups.values():
        assert closest([*colours, "white"], vision)[0] > 15


def test_the_simulation_confuses_red_and_green():
    assert closest(["#D62728", "#2CA02C"], "deutan")[0] < 15


def test_no_two_levels_share_a_colour():
    assert len({*COLOURS.values(), *SPARE}) == len(COLOURS) + len(SPARE)
