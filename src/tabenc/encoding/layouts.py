"""The factor T: the markers that a table is written with, and where each stands."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from tabenc.encoding.coordinates import Role

Span = tuple[str | None, Role, int, int]  # a marker (None: a cell's text), role, row, column


class Layout(NamedTuple):
    spans: Callable[[int, int], Iterator[Span]]  # in reading order, given the rows and columns
    marks_every_scope: bool = False  # the table, and each row, column and cell, has a marker


def cells_alone(height: int, width: int) -> Iterator[Span]:
    """`a b 1 2`"""
    for row in range(height + 1):
        for col in range(1, width + 1):
            yield None, Role.TEXT, row, col


def numbered_rows(height: int, width: int) -> Iterator[Span]:
    """`col : a | b row 1 : 1 | 2`"""
    for row in range(height + 1):
        yield f"row {row} :" if row else "col :", Role.ROW, row, 0
        for col in range(1, width + 1):
            if col > 1:
                yield "|", Role.CELL, row, col
            yield None, Role.TEXT, row, col


def all_marked(height: int, width: int) -> Iterator[Span]:
    """`|| col col row | a | b row | 1 | 2`"""
    yield "||", Role.TABLE, 0, 0
    for col in range(1, width + 1):
        yield "col", Role.COLUMN, 0, col
    for row in range(height + 1):
        yield "row", Role.ROW, row, 0
        for col in range(1, width + 1):
            yield "|", Role.CELL, row, col
            yield None, Role.TEXT, row, col


LAYOUTS = {
    "T0": Layout(cells_alone),
    "T1": Layout(numbered_rows),
    "T2": Layout(all_marked, marks_every_scope=True),
}
