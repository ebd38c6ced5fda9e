"""Markdown's pipe tables, with or without the outer pipes."""

import logging
import re
from pathlib import Path

from markdown_it.common.utils import unescapeAll

from tabenc.core.errors import TabencError
from tabenc.data.tables.layout import Line, filled_lines

log = logging.getLogger(__name__)

_PIPE = re.compile(r"(?<!\\)\|")
# The line under the header. Org mode and psql write + where the columns meet.
_RULE = re.compile(r"(?=.*[|+])\|? *:?-+:? *([|+] *:?-+:? *)*\|?")
_BORDER = re.compile(r"\+([-=]+\+)+")  # of the grids that MySQL and tabulate print
# Marks that wrap a whole cell: bold, code, and a link. Others may be the cell's own, as in 2*3*4.
_WRAPPED = re.compile(r"\*\*([^*]+)\*\*|`([^`]+)`|\[([^]]+)]\([^()]*\)")


def has_markdown_table(text: str) -> bool:
    """Whether the first line with a pipe has a rule under it. `--|--` may be a row of data."""
    found = re.search(r"\|.*\n\s*(.*)", text)
    rule = found[1].strip() if found else ""
    looks_like_one = _RULE.fullmatch(rule) and re.search(r"---|:|^\|.*--", rule)
    return bool(looks_like_one or _BORDER.fullmatch(rule))


def markdown_lines(text: str, path: Path) -> list[Line]:
    """The header and the rows of the text's one table."""
    lines = [(n, line.strip()) for n, line in enumerate(text.split("\n"), 1) if line.strip()]
    rules = [
        index
        for index, (_, line) in enumerate(lines)
        if index
        and "|" in lines[index - 1][1]
        and (_RULE.fullmatch(line) or _BORDER.fullmatch(line))
    ]
    if not rules:
        raise TabencError(
            f"{path}: no Markdown table; put a line such as |---|---| under its header"
        )
    for number, line in (lines[index] for index in rules[1:]):
        if _RULE.fullmatch(line) and re.search("--|:", line):
            raise TabencError(f"{path}: line {number} starts a second table; keep one in a file")
    top, header = lines[rules[0] - 1]
    is_row = re.compile(r"\|" if header.startswith("|") else rf".*{_PIPE.pattern}").match
    below = [(n, line) for n, line in lines[rules[0] + 1 :] if not _BORDER.fullmatch(line)]
    end = next((i for i, (_, line) in enumerate(below) if not is_row(line)), len(below))
    if left := [number for number, line in below[end:] if _PIPE.search(line)]:
        log.warning(
            f"{path}: the table ends above line {below[end][0]}, so line {left[0]} is left out"
        )
    names = _cells(header)
    bare = None if header.startswith("|") else len(names)
    rows = filled_lines(((number, _cells(line, bare)) for number, line in below[:end]), path)
    return [Line(top, names, False), *rows]


def _cells(line: str, bare: int | None = None) -> list[str]:
    """The cells of one line.

    `bare` is the number of columns of a table without outer pipes, in which a pipe at the edge
    means a blank cell.
    """
    cells = _PIPE.split(line)
    if len(cells) != bare:
        cells = cells[not cells[0] : len(cells) - (not cells[-1])]
    return [_text(cell.strip().replace("\\|", "|")) for cell in cells]


def _text(cell: str) -> str:
    if wrapped := _WRAPPED.fullmatch(cell):
        return wrapped[2] or _text(wrapped[1] or wrapped[3])
    return unescapeAll(re.sub(r"(?i)(?<!\\)<br */?>", "\n", cell))
