"""A user's level of T: its trial, and the check of every table that it writes."""

from functools import partial
from itertools import product
from typing import Any

from tabenc.core.table import Table
from tabenc.encoding.coordinates import Role, Span
from tabenc.encoding.layouts import Layout
from tabenc.plugins.item import Item

# For each role: whether it may lie in a data row, and whether it lies in a column.
PLACES = {
    Role.TEXT: (True, True),
    Role.CELL: (True, True),
    Role.ROW: (True, False),
    Role.COLUMN: (False, True),
    Role.TABLE: (False, False),
}


def entry(item: Item) -> Layout:
    return Layout(partial(_spans, item), **item.options)


def trial(item: Item) -> None:
    for height, width in ((3, 2), (1, 4), (0, 1)):  # dropping rows may leave none
        places = list(product(range(height + 1), range(1, width + 1)))
        cells = {f"r{row}c{col}": (row, col) for row, col in places}
        header, *rows = (list(cells)[at : at + width] for at in range(0, len(cells), width))
        spans = _spans(item, Table(header, rows))
        if spans != _spans(item, Table(header, rows)):
            raise item.mistake("it wrote one table in two ways; use nothing random")
        for text, role, *place in spans:
            if role == Role.TEXT and (own := cells.get(text, place)) and list(own) != place:
                raise item.mistake(
                    f"the cell of row {own[0]}, column {own[1]} was given row {place[0]}, column "
                    f"{place[1]}; the header is row 0, and columns count from 1"
                )
        needed = [(Role.TEXT, row, col) for row, col in places if row]
        if item.options["marks_every_scope"]:
            for row, col in places:
                needed += (Role.TABLE, 0, 0), (Role.ROW, row, 0), (Role.COLUMN, 0, col)
                needed += [(Role.CELL, row, col)]
        if missing := sorted(set(needed) - {span[1:] for span in spans}):
            role, row, col = missing[0]
            raise item.mistake(f"it writes no Role.{role.name} for row {row}, column {col}")


def _spans(item: Item, table: Table) -> list[Span]:
    """The layout's spans. It gets a copy of the table, so that it cannot change the original."""
    copy = Table(list(table.header), list(map(list, table.rows)))
    spans = item.call(item.functions[0], copy, then=list)
    if not spans and not table.rows:
        raise item.mistake(
            "it writes nothing for a table with no rows, as a long one may become; "
            'begin with its header, or with ("table", Role.TABLE, 0, 0)'
        )
    if not spans:
        raise item.mistake("it writes nothing; yield (text, role, row, column) for each span")
    for span in spans:
        if fault := _fault(span, len(table.rows), len(table.header)):
            raise item.mistake(f"{span!r:.100}: {fault}")
    return list(map(tuple, spans))


def _fault(span: Any, height: int, width: int) -> str | None:
    match span:
        case (str(), Role() as role, int(row), int(col)) if role in PLACES:
            in_rows, in_a_column = PLACES[role]
            if not 0 <= row <= height * in_rows:
                return f"its row must be 0{f' to {height}' * in_rows}"
            if not (1 <= col <= width if in_a_column else col == 0):
                return f"its column must be {f'1 to {width}' if in_a_column else 0}"
            return None
    roles = ", ".join(f"Role.{role.name}" for role in PLACES)
    return f"a span is (text, role, row, column), and its role is one of {roles}"
