"""The factor M: each mask is a union of pieces, which are symmetric predicates on two tokens."""

from collections.abc import Callable

from tabenc.encoding.coordinates import Array, Coordinates, Role

Piece = Callable[[Coordinates, Coordinates], Array]


def everything(a: Coordinates, b: Coordinates) -> Array:
    return a.is_token & b.is_token


def either_global(a: Coordinates, b: Coordinates) -> Array:
    return a.is_global | b.is_global


def same_row(a: Coordinates, b: Coordinates) -> Array:
    return a.in_table & b.in_table & (a.row == b.row)


def same_column(a: Coordinates, b: Coordinates) -> Array:
    return a.in_table & b.in_table & (a.col == b.col)


def same_cell(a: Coordinates, b: Coordinates) -> Array:
    return same_row(a, b) & (a.col == b.col)


def marker_scope(a: Coordinates, b: Coordinates) -> Array:
    """One is a marker, and the other is in its table, row, column or cell."""

    def either(role: Role) -> Array:
        return a.has(role) | b.has(role)

    return (
        (either(Role.TABLE) & a.in_table & b.in_table)
        | (either(Role.ROW) & same_row(a, b))
        | (either(Role.COLUMN) & same_column(a, b))
        | (either(Role.CELL) & same_cell(a, b))
    )


MASKS: dict[str, tuple[Piece, ...]] = {
    "M0": (everything,),
    "M1": (either_global, same_row, same_column),
    "M2": (either_global, same_column),
    "M3": (either_global, same_row),
    "M4": (either_global, same_column, marker_scope),
    "M5": (either_global, same_row, marker_scope),
    "M6": (either_global, same_cell, marker_scope),
}


def allowed(mask: str, a: Coordinates, b: Coordinates) -> Array:
    """Whether query `a` may attend to key `b`. Padding takes no part."""
    first, *others = MASKS[mask]
    union = first(a, b)
    for piece in others:
        union = union | piece(a, b)
    return union & everything(a, b)


def visible(mask: str, queries: Coordinates, keys: Coordinates) -> Array:
    """The pairs that enter a padded batch's softmax, in an array that broadcasts to all pairs."""
    if everything in MASKS[mask]:
        return keys.is_token
    # A softmax over no key is NaN, so padding attends to the real tokens. No token attends to
    # padding.
    return allowed(mask, queries, keys) | (~queries.is_token & keys.is_token)
