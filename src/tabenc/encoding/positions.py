"""The factor PE: the position of each token of one input."""

from collections.abc import Callable

import numpy as np

from tabenc.encoding.coordinates import Coordinates


def table_wide_positions(tokens: Coordinates) -> np.ndarray:
    """0, 1, 2… from the first token to the last."""
    return np.arange(len(tokens.role))


def cell_wise_positions(tokens: Coordinates) -> np.ndarray:
    """A count that restarts at 0 wherever the segment, the row or the column changes."""
    index = table_wide_positions(tokens)
    place = np.stack([tokens.in_table, tokens.row, tokens.col])
    starts = index.copy()
    starts[1:] *= (place[:, 1:] != place[:, :-1]).any(axis=0)
    return index - np.maximum.accumulate(starts)


def row_wise_positions(tokens: Coordinates) -> np.ndarray:
    """Positions as in TPE, except that every data row starts at the same position as the first.

    The tokens after the rows count on from the end of the longest row.
    """
    index, order = table_wide_positions(tokens), np.argsort(tokens.row, kind="stable")
    rows, is_data = tokens.row[order], tokens.row > 0
    if not is_data.any():
        return index
    in_row = np.empty_like(index)  # all tokens outside the data rows are counted together, as row 0
    in_row[order] = index - np.searchsorted(rows, rows)
    start, longest = is_data.argmax(), in_row[is_data].max() + 1
    return in_row + np.where(is_data, start, longest * (index > start))


POSITIONS: dict[str, Callable[[Coordinates], np.ndarray]] = {
    "CPE": cell_wise_positions,
    "TPE": table_wide_positions,
    "RPE": row_wise_positions,
}
