"""The factor PE: the position of each token of one input."""

import numpy as np

from tabenc.encoding.coordinates import Coordinates


def over_the_sequence(tokens: Coordinates) -> np.ndarray:
    """0, 1, 2… from the first token to the last."""
    return np.arange(len(tokens.role))


def within_each_cell(tokens: Coordinates) -> np.ndarray:
    """A count that restarts at 0 wherever the segment, the row or the column changes."""
    index = over_the_sequence(tokens)
    place = np.stack([tokens.in_table, tokens.row, tokens.col])
    starts = index.copy()
    starts[1:] *= (place[:, 1:] != place[:, :-1]).any(axis=0)
    return index - np.maximum.accumulate(starts)


POSITIONS = {"CPE": within_each_cell, "TPE": over_the_sequence}
