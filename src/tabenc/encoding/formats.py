"""A table in each text format, in spans that say which characters belong to a cell."""

import re
from collections.abc import Iterator
from html import escape
from itertools import count
from json import dumps

from tabenc.core.table import Table
from tabenc.encoding.coordinates import Role, Span

# The characters that CommonMark would take for markup. Those in `snake_case` and `AT&T` are safe.
_MARKUP = re.compile(r"[\\|*`~<\[]|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])")
# YAML reads these as text without quotation marks, unless they are one of its own words.
_PLAIN_YAML = re.compile(
    r"(?!(?i:y|n|yes|no|on|off|true|false|null)\Z)[^\W\d_][\w .,()/'&+-]*(?<! )"
)
_LONGEST_YAML_KEY = 1000  # a longer one must be marked with a question mark
_IN_LATEX = {
    **{character: "\\" + character for character in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"\n": r"\newline{}", "\r": r"\symbol{13}"},
}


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


def key_values(table: Table) -> Iterator[Span]:
    """`a: 1`, `b: 2`, and an empty line after each row"""
    keys = [_with_backslashes(name).replace(":", "\\:") for name in table.header]
    for row, cells in enumerate(table.rows, 1):
        for col, (key, cell) in enumerate(zip(keys, cells, strict=True), 1):
            yield f"{key}: ", Role.CELL, row, col
            yield _with_backslashes(cell), Role.TEXT, row, col
            yield "\n", Role.CELL, row, col
        yield "\n", Role.ROW, row, 0
    if not table.rows:
        yield "\n", Role.TABLE, 0, 0


def yaml(table: Table) -> Iterator[Span]:
    """`- a: x`, then `  b: "2"`. A cell is quoted where YAML would not read it as that text."""
    keys = ["".join(_yaml_scalar(name)) for name in _distinct(table.header)]
    keys = [f"? {key}\n  " if len(key) > _LONGEST_YAML_KEY else key for key in keys]
    for row, cells in enumerate(table.rows, 1):
        yield "- ", Role.ROW, row, 0
        for col, (key, cell) in enumerate(zip(keys, cells, strict=True), 1):
            quote, text, _ = _yaml_scalar(cell)
            yield "  " * (col > 1) + f"{key}: {quote}", Role.CELL, row, col
            yield text, Role.TEXT, row, col
            yield f"{quote}\n", Role.CELL, row, col
    if not table.rows:
        yield "[]\n", Role.TABLE, 0, 0


def latex(table: Table) -> Iterator[Span]:
    r"""`\begin{tabular}{ll}`, `a & b \\`, `\hline`, `1 & 2 \\`, `\end{tabular}`"""
    yield "\\begin{tabular}{" + "l" * len(table.header) + "}\n", Role.TABLE, 0, 0
    for row, cells in enumerate([table.header, *table.rows]):
        for col, cell in enumerate(cells, 1):
            if col > 1:
                yield " & ", Role.CELL, row, col
            elif cell.lstrip().startswith(("[", "*")):  # or it would be an option of the last \\
                yield "{}", Role.ROW, row, 0
            yield "".join(_IN_LATEX.get(one, one) for one in cell), Role.TEXT, row, col
        yield " \\\\\n", Role.ROW, row, 0
        if row == 0:
            yield "\\hline\n", Role.ROW, 0, 0
    yield "\\end{tabular}\n", Role.TABLE, 0, 0


def _with_backslashes(text: str) -> str:
    return text.replace("\\", "\\\\").replace("\n", "\\n").replace("\r", "\\r")


def _yaml_scalar(text: str) -> tuple[str, str, str]:
    """The text as YAML writes it, between its quotation marks if it needs any."""
    if _PLAIN_YAML.fullmatch(text):
        return "", text, ""
    # YAML's escapes are JSON's, but it needs them for more characters.
    escaped = dumps(text, ensure_ascii=False)[1:-1]
    unprintable = "[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]"
    return '"', re.sub(unprintable, lambda found: f"\\u{ord(found[0]):04x}", escaped), '"'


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
