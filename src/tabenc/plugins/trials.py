"""Trying a user's item out, so that it fails before any job starts."""

import sqlite3
from dataclasses import replace
from functools import cache, reduce

import numpy as np

from tabenc.config.run import WORDS
from tabenc.config.sources import Synthetic
from tabenc.core.errors import TabencError
from tabenc.core.table import Example, Table
from tabenc.data.draws import Draws
from tabenc.data.synthetic import Generator, Query
from tabenc.data.synthetic.sql import run_select
from tabenc.encoding.coordinates import Coordinates, Role
from tabenc.encoding.layouts import LAYOUTS
from tabenc.encoding.masks import Piece, everything, marker_scope
from tabenc.plugins.item import Item
from tabenc.plugins.operand import Operand
from tabenc.tokens.sequence import lay_out
from tabenc.tokens.tokenizer import Tokenizer

TABLES = 20  # that a template is tried on


def mask(item: Item) -> None:
    for markers, layout in LAYOUTS.items():
        if marker_scope in item.functions and not layout.marks_every_scope:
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


def _apply(item: Item, piece: Piece, tokens: Coordinates) -> np.ndarray:
    a, b = (Coordinates(*map(Operand, side)) for side in tokens.pairs())
    result = item.call(piece, a, b)
    if not isinstance(result, Operand) or result.array.dtype != bool:
        found = "numbers" if isinstance(result, Operand) else repr(result)
        raise item.mistake(f"a piece returns booleans, like a.row == b.row, not {found}", piece)
    if result.array.shape != (*tokens.role.shape, tokens.role.shape[-1]):
        raise item.mistake("a piece must look at both of its tokens", piece)
    return result.array


@cache
def _tokens(markers: str) -> Coordinates:
    """A padded batch: the smallest table, and one with an empty cell and longer ones."""
    rows = [["1", "2 3", "", "4 5 6"] for _ in range(7)]
    tables = (Table(["c0"], [["1"]]), Table(["c0", "c1 c2", "c3", "c4"], rows))
    tokenizer = Tokenizer.load(WORDS)
    small, large = (
        np.array(lay_out(tokenizer, markers, table, "select c0").coordinates) for table in tables
    )
    batch = np.stack([large, np.pad(small, ((0, 0), (0, large.shape[1] - small.shape[1])))], axis=1)
    batch.flags.writeable = False
    return Coordinates(*batch)


def _describe(tokens: Coordinates, table: int, index: int) -> str:
    role, row, col = (array[table, index] for array in tokens)
    if role == Role.GLOBAL:
        return "a token of the question"
    return f"a {'token' if role == Role.TEXT else 'marker'} in row {row}, column {col}"


def template(item: Item) -> None:
    generator = Generator(Synthetic(synthetic="train"))
    for index in range(TABLES):
        table = generator[index].table
        text, again = (query(item, Query(table, Draws(f"trial/{index}"))) for _ in range(2))
        try:
            same = text == again and run_select(table, text) == run_select(table, text)
        except sqlite3.Error as error:
            raise item.mistake(f"SQLite cannot run {text!r}: {error}") from None
        if not same:
            raise item.mistake(
                f"the same draws gave another query or answer ({text!r}); "
                "take every random choice from q.choice, q.column and q.value"
            )


def query(item: Item, q: Query) -> str:
    """The template's query. Every call goes through here, since a trial cannot see all cases."""
    text = item.call(item.functions[0], q)
    if not isinstance(text, str):
        raise item.mistake(f"a template returns SQL as text, not {text!r}")
    return text


def metric(item: Item) -> None:
    table = Table(["C0"], [["1"], ["2"]])
    example = Example("trial", table, "SELECT C0 FROM w", ["1", "2"])
    for prediction in (["1", "2"], ["2"], [], ["some text"]):
        verdict(item, example, prediction)


def verdict(item: Item, example: Example, prediction: list[str]) -> bool:
    """The metric's verdict, on copies: sorting them must not change what other metrics see."""
    copy = replace(example, answers=list(example.answers))
    case = f" (the answers were {example.answers!r:.200} and the prediction {prediction!r:.200})"
    try:
        result = item.call(item.functions[0], copy, list(prediction))
    except TabencError as error:
        raise TabencError(f"{error}{case}") from None
    if not isinstance(result, bool | np.bool_):
        raise item.mistake(f"a metric returns True or False, not {result!r}{case}")
    return bool(result)
