"""Markdown's pipe tables, with or without the outer pipes. A cell is the text that it shows."""

import logging
import re
from pathlib import Path

from markdown_it import MarkdownIt

from tabenc.core.errors import TabencError
from tabenc.data.tables.layout import Line, filled_lines

log = logging.getLogger(__name__)

_PIPE = re.compile(r"(?<!\\)\|")
# The line under the header. Org mode and psql write + where the columns meet.
_RULE = re.compile(r"(?=.*[|+])\|? *:?-+:? *([|+] *:?-+:? *)*\|?")
_INLINE = MarkdownIt("commonmark").enable("strikethrough")


def has_markdown_table(text: str) -> bool:
    """Whether a rule stands under the first line with a pipe. `-|-` may be a row of blanks."""
    found = re.search(r"\|.*\n\s*(.*)", text)
    return bool(found and _RULE.fullmatch(found[1].strip()) and re.search("--|:", found[1]))


def markdown_lines(text: str, path: Path) -> list[Line]:
    """The header and the rows of the text's one table."""
    lines = [(n, line.strip()) for n, line in enumerate(text.split("\n"), 1) if line.strip()]
    rules = [
        index
        for index, (_, line) in enumerate(lines)
        if index and _RULE.fullmatch(line) and "|" in lines[index - 1][1]
    ]
    if not rules:
        raise TabencError(
            f"{path}: no Markdown table; put a line such as |---|---| under its header"
        )
    if more := [index for index in rules[1:] if "---" in lines[index][1]]:
        raise TabencError(
            f"{path}: line {lines[more[0]][0]} starts a second table; keep one table in a file"
        )
    below = lines[rules[0] + 1 :]
    end = next((i for i, (_, line) in enumerate(below) if not _PIPE.search(line)), len(below))
    if left := [number for number, line in below[end:] if _PIPE.search(line)]:
        log.warning(
            f"{path}: the table ends above line {below[end][0]}, which has no |, so line {left[0]} "
            "is left out"
        )
    rows = [lines[rules[0] - 1], *below[:end]]
    found = filled_lines(((number, _cells(line)) for number, line in rows), path)
    if not found or found[0].number != rows[0][0]:  # a header of blanks is still the header
        found.insert(0, Line(rows[0][0], _cells(rows[0][1]), False))
    return [line._replace(after_blank=False) for line in found]


def _cells(line: str) -> list[str]:
    cells = _PIPE.split(line)
    cells = cells[not cells[0] : len(cells) - (not cells[-1])]
    return [_shown(cell.strip().replace("\\|", "|")) for cell in cells]


def _shown(cell: str) -> str:
    if not re.search(r"[\\*_`~<&\[]", cell):
        return cell
    tokens = _INLINE.parseInline(cell)[0].children or []
    breaks = re.compile(r"(?i)<br */?>")
    return "".join(
        "\n" if token.type == "html_inline" and breaks.fullmatch(token.content) else token.content
        for token in tokens
    )
