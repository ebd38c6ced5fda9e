"""Split a mask into parts that are each dense in some order of the tokens.

A known piece looks only at two roles and at whether the row and the column are the same. A union
of such pieces is therefore a small truth table, and the sparse kernels read nothing else.

*Hubs* are the few tokens that look far: the global ones and, from M4 on, some markers. The others
form groups, by row or by column, and see their group and the hubs. Each allowed pair is in exactly
one part, and a running softmax carries each query from one part to the next.
"""

from dataclasses import dataclass
from functools import cache
from typing import Literal

import numpy as np

from tabenc.encoding import masks
from tabenc.encoding.coordinates import Array, Coordinates, Role
from tabenc.encoding.paper_relations import relation

KNOWN_PIECES = (
    masks.everything,
    masks.either_global,
    masks.same_row,
    masks.same_column,
    masks.same_cell,
    masks.marker_scope,
)
# A token's zone is the only property of it that a relation depends on.
GLOBAL, HEADER, CELL = ZONES = range(3)


@dataclass(frozen=True, eq=False)
class Part:
    """Pairs within the groups of tokens that share a row, or a column."""

    by: Literal["row", "col"]
    pairs: Array  # booleans, indexed [role, role, same row, same column]
    complete: bool  # every pair within a group belongs to this part


@dataclass(frozen=True, eq=False)
class Split:
    """Each allowed pair is in exactly one part. The last also holds every pair with a hub.

    Hubs are the few tokens that look far, such as the question's. They are in no group.
    """

    hubs: Array  # booleans, indexed [role]
    parts: tuple[Part, ...]


def can_split(mask: str) -> bool:
    return all(piece in KNOWN_PIECES for piece in masks.MASKS[mask])


def split(mask: str) -> Split:
    return _split(mask, masks.MASKS[mask])


@cache
def _split(mask: str, _pieces: tuple[masks.Piece, ...]) -> Split:  # a name may be redefined
    a, b, same_row, same_col = np.indices((len(Role), len(Role), 2, 2))
    one = np.ones_like(a)
    allowed = masks.allowed(
        mask, Coordinates(a, one, one), Coordinates(b, 2 - same_row, 2 - same_col)
    )
    # If only a column's marker attends to the column, making the marker a hub is cheaper than
    # another pass over the columns.
    by_column = allowed[Role.TEXT, Role.TEXT, 0, 1]
    hubs = allowed[:, Role.TEXT, 0, 0 if by_column else 1]
    grouped = (a > Role.GLOBAL) & (b > Role.GLOBAL) & ~hubs[a] & ~hubs[b]

    def part(by: Literal["row", "col"], pairs: Array) -> Part:
        together = (same_row if by == "row" else same_col) == 1
        return Part(by, pairs, bool(pairs[grouped & together].all()))

    in_columns = allowed & grouped & (same_col == 1)
    if not by_column:
        return Split(hubs, (part("row", allowed),))
    if not (allowed & grouped & ~in_columns).any():
        return Split(hubs, (part("col", allowed),))
    return Split(hubs, (part("col", in_columns), part("row", allowed & ~in_columns)))


def zone(tokens: Coordinates) -> Array:
    return tokens.in_table * (HEADER + (tokens.row > 0))


@cache
def relation_table() -> Array:
    """The relations, indexed [query's zone, key's zone, same row, same column]."""
    a, b, same_row, same_col = np.indices((len(ZONES), len(ZONES), 2, 2))

    def token(where: Array, row: Array, col: Array) -> Coordinates:
        role = np.where(where == GLOBAL, Role.GLOBAL, Role.TEXT)
        return Coordinates(role, np.where(where == CELL, row, 0), col)

    found = relation(token(a, 1, np.ones_like(a)), token(b, 2 - same_row, 2 - same_col))
    return found.astype(np.int64)
