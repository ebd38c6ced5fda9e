"""The factor B: the relations of a query to a key, for each of which a model learns a scalar."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tabenc.encoding.coordinates import Array, Coordinates

RELATIONS = 13


class Relations(NamedTuple):
    number: Callable[[Coordinates, Coordinates], Array]  # of a query and a key, from 0
    size: int  # how many there are


def relation(a: Coordinates, b: Coordinates) -> Array:
    """The relation of query `a` to key `b`, or 0 where there is none."""
    a_header, b_header = a.in_table & (a.row == 0), b.in_table & (b.row == 0)
    a_cell, b_cell = a.in_table & (a.row > 0), b.in_table & (b.row > 0)
    row, column = a.row == b.row, a.col == b.col
    cells, headers = a_cell & b_cell, a_header & b_header
    cases = {
        1: cells & row & ~column,
        2: cells & column & ~row,
        3: cells & row & column,
        4: a_cell & b_header & column,
        5: a_cell & b.is_global,
        6: a_header & b_cell & column,
        7: headers & ~column,
        8: headers & column,
        9: a_header & b.is_global,
        10: a.is_global & b_cell,
        11: a.is_global & b_header,
        12: a.is_global & b.is_global,
    }
    # The cases are disjoint. NumPy sums bytes several times faster than whole numbers.
    return sum(holds * np.uint8(number) for number, holds in cases.items())


PAPER_RELATIONS = Relations(relation, RELATIONS)  # the only ones that the sparse kernels know
BIASES: dict[str, Relations | None] = {"B0": None, "B1": PAPER_RELATIONS}
