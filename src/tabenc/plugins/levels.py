"""Trying out a user's level of M, PE, B or E, so that it fails before any job starts."""

from collections.abc import Callable, Sequence
from functools import cache, partial, reduce
from itertools import product

import numpy as np

from tabenc.config.run import WORDS
from tabenc.core.table import Table
from tabenc.encoding.coordinates import Array, Coordinates, Role, Tokens
from tabenc.encoding.layouts import LAYOUTS
from tabenc.encoding.masks import Piece, everything, marker_scope
from tabenc.plugins.item import Item
from tabenc.plugins.operand import Operand
from tabenc.tokens.sequence import lay_out
from tabenc.tokens.tokenizer import Tokenizer

TRIED = ("T0", "T1", "T2")  # these layouts together contain every role
LARGEST = 2**20 - 1  # above this index, 1,024 learned vectors no longer give distinct embeddings
# Each trial is repeated this often, so that a random level is almost sure to be noticed.
REPEATS = 8


def mask(item: Item) -> None:
    for markers in TRIED:
        if marker_scope in item.functions and not LAYOUTS[markers].marks_every_scope:
            continue
        tokens = _tokens(markers)
        real = everything(*tokens.pairs())
        results = [(piece, _apply(item, piece, tokens) & real) for piece in item.functions]
        union = reduce(np.logical_or, (result for _, result in results))
        for piece, result in results:
            if one_way := np.argwhere(result & ~union.mT).tolist():
                table, a, b = one_way[0]
                raise item.mistake(
                    f"not symmetric: under {markers}, {_describe(tokens, table, a)} attends to "
                    f"{_describe(tokens, table, b)} and not the reverse; treat a and b alike",
                    piece,
                )
        if alone := np.argwhere(tokens.is_token & ~union.any(axis=-1)).tolist():
            raise item.mistake(
                f"under {markers}, {_describe(tokens, *alone[0])} has nothing to attend to; "
                "add a piece such as either_global"
            )


def positions(item: Item) -> None:
    for markers, number in product(TRIED, (0, 1)):
        batch = _tokens(markers)
        tokens = Coordinates(*(array[number][batch.is_token[number]] for array in batch))
        _repeated(item, item.functions[0], partial(checked_positions, item, tokens), "positions")


def checked_positions(item: Item, tokens: Coordinates) -> np.ndarray:
    """The user's positions. Every call goes through here, since a trial cannot see all cases."""
    found = item.call(item.functions[0], Coordinates(*map(np.copy, tokens)), then=np.asarray)
    if found.shape != tokens.role.shape:
        raise item.mistake(
            f"it must return a position for each of {len(tokens.role)} tokens, not {found!r:.60}"
        )
    _require_numbers(item, item.functions[0], found)
    return found.astype(np.int64)


def relations(item: Item) -> None:
    holds, is_first = np.zeros((2, len(item.functions)), bool)
    for tokens in map(_with_words, TRIED):
        free = everything(*tokens.pairs())
        for number, piece in enumerate(item.functions):
            found = _apply(item, piece, tokens, both=False) & everything(*tokens.pairs())
            holds[number] |= found.any()
            is_first[number] |= (found & free).any()
            free &= ~found
    for number in np.flatnonzero(holds & ~is_first).tolist():
        raise item.mistake(
            f"piece {number + 1} holds only where an earlier one does, so no pair would have its "
            "relation; list the narrower piece first",
            item.functions[number],
        )


def first_that_holds(pieces: Sequence[Piece], a: Coordinates, b: Coordinates) -> Array:
    """The number, from 1, of the first piece that holds for each pair, or else 0."""
    free = everything(a, b)
    numbers = free * 0
    for number, piece in enumerate(pieces, 1):
        found = piece(a, b) & free
        numbers, free = numbers + found * number, free & ~found
    return numbers


def embeddings(item: Item) -> None:
    for tokens, function in product(map(_tokens, TRIED), item.functions):
        _repeated(item, function, partial(_numbers, item, function, tokens), "numbers")


def _numbers(item: Item, function: Callable[..., object], tokens: Coordinates) -> np.ndarray:
    found = item.call(function, tokens.each(Operand))
    if not isinstance(found, Operand):
        raise item.mistake(
            f"it returns a number for each token, like token.row, not {found!r:.60}", function
        )
    _require_numbers(item, function, found.array)  # the padding is looked up too
    return found.array


def _repeated(
    item: Item, function: object, call: Callable[[], np.ndarray], what: str
) -> np.ndarray:
    """What `call` returns, which must be the same every time."""
    first = call()
    if not all(np.array_equal(first, call()) for _ in range(REPEATS)):
        raise item.mistake(f"it gave one input two sets of {what}; use nothing random", function)
    return first


def _require_numbers(item: Item, function: object, found: np.ndarray) -> None:
    if found.dtype.kind not in "biu":
        raise item.mistake(f"it must return whole numbers, not {found.dtype}; use //", function)
    for end in (int(found.min()), int(found.max())):
        if not 0 <= end <= LARGEST:
            raise item.mistake(f"it returns {end:,}, outside 0 to {LARGEST:,}", function)


def _apply(item: Item, piece: Piece, tokens: Coordinates, both: bool = True) -> np.ndarray:
    return _repeated(item, piece, partial(_pairs, item, piece, tokens, both), "pairs")


def _pairs(item: Item, piece: Piece, tokens: Coordinates, both: bool) -> np.ndarray:
    a, b = (side.each(Operand) for side in tokens.pairs())
    result = item.call(piece, a, b)
    if not isinstance(result, Operand) or result.array.dtype != bool:
        found = "numbers" if isinstance(result, Operand) else repr(result)
        raise item.mistake(f"a piece returns booleans, like a.row == b.row, not {found}", piece)
    if both and result.array.shape != (*tokens.role.shape, tokens.role.shape[-1]):
        raise item.mistake("a piece must look at both of its tokens", piece)
    return result.array


def _tokens(markers: str) -> Coordinates:
    return Coordinates(*_with_words(markers))


@cache
def _with_words(markers: str) -> Tokens:
    """A padded batch: the smallest table, and one with an empty cell and longer ones."""
    rows = [["1", "2 3", "", "4 5 6"] for _ in range(7)]
    tables = (Table(["c0", "c1 c2", "c3", "c4"], rows), Table(["c0"], [["1"]]))
    tokenizer = Tokenizer.load(WORDS)
    large, small = (
        lay_out(tokenizer, markers, table, "select c0 limit 3", with_words=True).coordinates
        for table in tables
    )

    def stacked(name: str) -> np.ndarray:
        first, second = getattr(large, name), getattr(small, name)
        batch = np.stack([first, np.pad(second, (0, len(first) - len(second)))])
        batch.flags.writeable = False
        return batch

    coordinates = Coordinates(*map(stacked, Coordinates._fields))
    return Tokens.of(coordinates, stacked("word"), stacked("number"))


def _describe(tokens: Coordinates, table: int, index: int) -> str:
    role, row, col = (array[table, index] for array in tokens)
    if role == Role.GLOBAL:
        return "a token of the question"
    return f"a {'token' if role == Role.TEXT else 'marker'} in row {row}, column {col}"
