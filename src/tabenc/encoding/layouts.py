"""The factor T: the markers that a table is written with, and where each stands."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from tabenc.core.table import Table
from tabenc.encoding import formats
from tabenc.encoding.coordinates import Role, Span


class Layout(NamedTuple):
    spans: Callable[[Table], Iterable[Span]]  # in reading order
    # False: each span is tokenised alone, after a space. True: the spans are joined as they are,
    # and each line, which a marker ends with a newline, is tokenised whole.
    lines: bool = False
    marks_every_scope: bool = False  # the table, and each row, column and cell, has a marker
    # Cells are written unchanged, and the markers depend only on the table's shape.
    by_shape: bool = False

    def as_text(self, table: Table, lowercase: bool) -> list[Span]:
        """The spans whose texts, joined as they are, write the table."""
        if lowercase:  # before the layout escapes cells and tells headers apart
            header, *rows = ([cell.lower() for cell in row] for row in [table.header, *table.rows])
            table = Table(header, rows)
        if self.lines:
            return list(self.spans(table))
        filled = (span for span in self.spans(table) if span[0].strip())
        return [
            (" " * bool(number) + text.strip(), role, row, col)
            for number, (text, role, row, col) in enumerate(filled)
        ]


def cells_alone(table: Table) -> Iterator[Span]:
    """`a b 1 2`"""
    for row, cells in enumerate([table.header, *table.rows]):
        for col, cell in enumerate(cells, 1):
            yield cell, Role.TEXT, row, col


def numbered_rows(table: Table) -> Iterator[Span]:
    """`col : a | b row 1 : 1 | 2`"""
    for row, cells in enumerate([table.header, *table.rows]):
        yield f"row {row} :" if row else "col :", Role.ROW, row, 0
        for col, cell in enumerate(cells, 1):
            if col > 1:
                yield "|", Role.CELL, row, col
            yield cell, Role.TEXT, row, col


def all_marked(table: Table) -> Iterator[Span]:
    """`|| col col row | a | b row | 1 | 2`"""
    yield "||", Role.TABLE, 0, 0
    for col in range(1, len(table.header) + 1):
        yield "col", Role.COLUMN, 0, col
    for row, cells in enumerate([table.header, *table.rows]):
        yield "row", Role.ROW, row, 0
        for col, cell in enumerate(cells, 1):
            yield "|", Role.CELL, row, col
            yield cell, Role.TEXT, row, col


LAYOUTS = {
    "T0": Layout(cells_alone, by_shape=True),
    "T1": Layout(numbered_rows, by_shape=True),
    "T2": Layout(all_marked, marks_every_scope=True, by_shape=True),
    "TMD": Layout(formats.markdown, lines=True),
    "THTML": Layout(formats.html, lines=True),
    "TJSON": Layout(formats.json, lines=True),
    "TCSV": Layout(formats.csv, lines=True),
    "TKV": Layout(formats.key_values, lines=True),
    "TYAML": Layout(formats.yaml, lines=True),
    "TLATEX": Layout(formats.latex, lines=True),
}
