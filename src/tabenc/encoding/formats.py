"""A table as Markdown, HTML, JSON or CSV, in spans that say which characters belong to a cell."""

import re
from collections.abc import Iterator
from html import escape
from itertools import count
from json import dumps

from tabenc.core.table import Table
from tabenc.encoding.coordinates import Role, Span

# The characters that CommonMark would take for markup. Those in `snake_case` and `AT&T` are safe.
_MARKUP = re.compile(r"[\\|*`~<\[]|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])")


def markdown(table: Table) -> Iterator[Span]:
    """`| a | b |`, then a rule, then `| 1 | 2 |`"""
    for row, cells in enumerate([table.header, *table.rows]):
        yield "| ", Role.ROW, row, 0
        for col, cell in enumerate(cells, 1):
            if col > 1:
                yield " | ", Role.CELL, row, col
            text = _as_entities(r"^\s|\s\Z|[\r\n]", _MARKUP.sub(r"\\\g<0>", cell))
            yield text, Role.TEXT, row, col
        yield " |\n", Role.ROW, row, 0
        if row == 0:
            yield "|" + " --- |" * len(cells) + "\n", Role.ROW, 0, 0


def html(table: Table) -> Iterator[Span]:
    """`<table>`, `<tr><th>a</th><th>b</th></tr>`, `<tr><td>1</td><td>2</td></tr>`, `</table>`"""
    yield "<table>\n", Role.TABLE, 0, 0
    for row, cells in enumerate([table.header, *table.rows]):
        tag = "td" if row else "th"
        yield "<tr>", Role.ROW, row, 0
        for col, cell in enumerate(cells, 1):
            yield f"</{tag}>" * (col > 1) + f"<{tag}>", Role.CELL, row, col
            yield _as_entities(r"[\r\n]", escape(cell, quote=False)), Role.TEXT, row, col
        yield f"</{tag}></tr>\n", Role.ROW, row, 0
    yield "</table>\n", Role.TABLE, 0, 0


def json(table: Table) -> Iterator[Span]:
    """`[`, `{"a": "1", "b": "2"}`, `]`. Every cell is a string, since it is only known as text."""
    keys = [dumps(name, ensure_ascii=False) for name in _distinct(table.header)]
    yield "[\n", Role.TABLE, 0, 0
    for row, cells in enumerate(table.rows, 1):
        yield "{", Role.ROW, row, 0
        for col, (key, cell) in enumerate(zip(keys, cells, strict=True), 1):
            yield '", ' * (col > 1) + f'{key}: "', Role.CELL, row, col
            yield dumps(cell, ensure_ascii=False)[1:-1], Role.TEXT, row, col
        yield '"}' + "," * (row < len(table.rows)) + "\n", Role.ROW, row, 0
    yield "]\n", Role.TABLE, 0, 0


def csv(table: Table) -> Iterator[Span]:
    """`a,b`, then `1,2`"""
    for row, cells in enumerate([table.header, *table.rows]):
        quote = ""
        for col, cell in enumerate(cells, 1):
            closing = quote
            blank_line = len(cells) == 1 and not cell.strip()
            quote = '"' if blank_line or re.search(r'[,"\r\n]', cell) else ""
            if col > 1:
                yield f"{closing},{quote}", Role.CELL, row, col
            else:
                yield quote, Role.ROW, row, 0
            yield cell.replace('"', '""'), Role.TEXT, row, col
        yield f"{quote}\n", Role.ROW, row, 0


def _as_entities(pattern: str, text: str) -> str:
    return re.sub(pattern, lambda found: f"&#{ord(found[0])};", text)


def _distinct(names: list[str]) -> list[str]:
    """The names, with each repeat numbered as in `score (2)`, so that an object keeps them all."""
    given, found = set(names), dict[str, None]()
    for name in names:
        if name in found:
            numbered = (f"{name} ({number})" for number in count(2))
            name = next(one for one in numbered if one not in given and one not in found)
        found[name] = None
    return list(found)
