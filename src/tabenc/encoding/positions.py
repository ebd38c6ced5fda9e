"""The factor PE: the position of each token of one input."""

from collections.abc import Callable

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


def rows_side_by_side(tokens: Coordinates) -> np.ndarray:
    """As over the sequence, but every data row starts where the first does.

    What follows the rows counts on from the end of the longest.
    """
    index, order = over_the_sequence(tokens), np.argsort(tokens.row, kind="stable")
    rows, is_data = tokens.row[order], tokens.row > 0
    if not is_data.any():
        return index
    in_row = np.empty_like(index)  # all that is no data counts as one row, 0
    in_row[order] = index - np.searchsorted(rows, rows)
    start, longest = is_data.argmax(), in_row[is_data].max() + 1
    return in_row + np.where(is_data, start, longest * (index > start))


POSITIONS: dict[str, Callable[[Coordinates], np.ndarray]] = {
    "CPE": within_each_cell,
    "TPE": over_the_sequence,
    "RPE": rows_side_by_side,
}
