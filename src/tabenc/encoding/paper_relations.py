"""The relations of B1, which depend only on where two tokens stand."""

import numpy as np

from tabenc.encoding.coordinates import Array, Coordinates

RELATIONS = 13
IN_COLUMN, IN_QUESTION = 2, 12


def relation(a: Coordinates, b: Coordinates) -> Array:
    """The relation of query `a` to key `b`, or 0 where there is none."""
    a_header, b_header = a.in_table & (a.row == 0), b.in_table & (b.row == 0)
    a_cell, b_cell = a.in_table & (a.row > 0), b.in_table & (b.row > 0)
    row, column = a.row == b.row, a.col == b.col
    cells, headers = a_cell & b_cell, a_header & b_header
    cases = {
        1: cells & row & ~column,
        IN_COLUMN: cells & column & ~row,
        3: cells & row & column,
        4: a_cell & b_header & column,
        5: a_cell & b.is_global,
        6: a_header & b_cell & column,
        7: headers & ~column,
        8: headers & column,
        9: a_header & b.is_global,
        10: a.is_global & b_cell,
        11: a.is_global & b_header,
        IN_QUESTION: a.is_global & b.is_global,
    }
    # The cases are disjoint. NumPy sums bytes several times faster than whole numbers.
    return sum(holds * np.uint8(number) for number, holds in cases.items())
