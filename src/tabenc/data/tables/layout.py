"""From the lines of a text file or a sheet to a table: blank lines, titles and margins."""

import logging
import re
from collections.abc import Iterable
from typing import NamedTuple

from tabenc.core.errors import TabencError
from tabenc.core.table import Table
from tabenc.data.tables.cells import from_lists, ragged
from tabenc.data.tables.levels import stacked_header
from tabenc.data.tables.limits import TABLE

log = logging.getLogger(__name__)

TITLE_LINES = 10  # how far down a header is looked for
_NUMBER = re.compile(r" *[+-]?[\d.,]+ *")


class Line(NamedTuple):
    number: int
    cells: list[str]
    after_blank: bool

    @property
    def filled(self) -> int:
        return sum(bool(cell.strip()) for cell in self.cells)


def filled_lines(
    numbered: Iterable[tuple[int, list[str]]], place: object, limited: bool = True
) -> list[Line]:
    """The lines that are not blank. Reading stops as soon as there are too many cells."""
    lines: list[Line] = []
    total, after_blank = 0, False
    for number, cells in numbered:
        if not "".join(cells).strip():
            after_blank = True
            continue
        total += len(cells) if lines and limited else 0
        TABLE.require(place, cells=total)
        lines.append(Line(number, cells, after_blank))
        after_blank = False
    return lines


def to_table(lines: list[Line], place: object, unit: str) -> Table:
    """The table that these lines hold. `unit` is `line` for a text file and `row` for a sheet."""
    if len(lines) < 2:
        return from_lists([], [], place)  # which refuses an empty table
    lines = _with_levels_joined(_without_margins(lines), place, unit)
    untitled = _without_title(lines, place, unit)
    if len(untitled) < len(lines):
        untitled = _with_levels_joined(untitled, place, unit)
    return under_header(untitled, place, unit)


def _with_levels_joined(lines: list[Line], place: object, unit: str) -> list[Line]:
    """The lines, with a header of several rows as one."""
    header = stacked_header([line.cells for line in lines])
    if header is None:
        return lines
    first, last, below = lines[0], lines[header.depth - 1], lines[header.depth]
    if not header.sure:
        raise TabencError(
            f"{place}: {unit} {last.number} ({_start(last)!r}) may be more of the header on {unit} "
            f"{first.number} ({_start(first)!r}), or data. Give each column one name of its own, "
            "in one row"
        )
    log.warning(
        f"{place}: taking {unit}s {first.number} to {last.number} as the header "
        f"({', '.join(header.names)!r:.60})"
    )
    top = [first._replace(cells=header.names), below._replace(after_blank=False)]
    return top + lines[header.depth + 1 :]


def under_header(lines: list[Line], place: object, unit: str) -> Table:
    """The table whose header is known to be the first of these lines."""
    header, *body = lines
    for line in body:
        if len(header.cells) == 1 < len(line.cells):
            raise TabencError(
                f"{place}: {unit} {line.number} has {len(line.cells)} cells and {unit} "
                f"{header.number} has one; delete any title above the header, or, in a table of "
                "one column, put quotes round each cell that holds the separator"
            )
        if len(line.cells) != len(header.cells):
            raise ragged(f"{place}: {unit} {line.number}", len(line.cells), len(header.cells))
    if body and _continues_header(body):
        log.warning(
            f"{place}: {unit} {body[0].number} has text above each column of numbers, and is read "
            "as data; if it holds names or units, merge it into the header"
        )
    elif body and (name := _repeated_name(header, body[0])):
        log.warning(
            f"{place}: several columns are named {name!r}, and {unit} {body[0].number} is read as "
            "data; if it holds more of their names, merge it into the header"
        )
    if second := _second_header(header, body):
        log.warning(
            f"{place}: {unit} {second.number} ({_start(second)!r}) looks like another header, and "
            "is read as data; if a second table begins there, give it a file of its own"
        )
    return from_lists(header.cells, [line.cells for line in body], place)


def _repeated_name(header: Line, below: Line) -> str | None:
    """A name that several columns have, if the line below may be what tells them apart."""
    under: dict[str, set[str]] = {}
    for name, cell in zip(header.cells, below.cells, strict=True):
        under.setdefault(name, set()).add(cell)
    return next((name for name, cells in under.items() if name and len(cells) > 1), None)


def _second_header(header: Line, body: list[Line]) -> Line | None:
    """A line that repeats the header, or that follows a blank one and has names above numbers."""
    for index, line in enumerate(body):
        if line.cells == header.cells and _is_header(header):
            return line
        if index and line.after_blank and _continues_header(body[index : index + TITLE_LINES + 1]):
            return line
    return None


def _continues_header(body: list[Line]) -> bool:
    first, *others = (line.cells for line in body[: TITLE_LINES + 1])
    above_numbers = [
        cell
        for cell, *below in zip(first, *others, strict=True)
        if sum(map(bool, below)) > 1 and all(map(_NUMBER.fullmatch, filter(None, below)))
    ]
    return bool(above_numbers) and all(
        cell.strip() and not any(map(str.isdigit, cell)) for cell in above_numbers
    )


def _without_margins(lines: list[Line]) -> list[Line]:
    """The lines without the outer columns that have neither a name nor a cell."""
    if len({len(line.cells) for line in lines[1:]}) > 1 and lines[0].filled > 1:
        return lines  # an extra empty cell in one row may be the trace of a stray separator
    first = lines[0].cells
    if first[0].strip() and first[-1].strip() and len(first) == len(lines[1].cells):
        return lines
    used = {i for line in lines for i, cell in enumerate(line.cells) if cell.strip()}
    columns = slice(min(used), max(used) + 1)
    return [Line(number, cells[columns], after_blank) for number, cells, after_blank in lines]


def _without_title(lines: list[Line], place: object, unit: str) -> list[Line]:
    """Skip a title of single cells that a blank line sets off; refuse or warn of others."""
    first, second = lines[:2]
    width = max(len(line.cells) for line in lines[1 : TITLE_LINES + 1])
    # `,name` is how pandas heads an index and one column.
    alone = first.filled == 1 < width and bool(first.cells[0].strip() or width > 2)
    gaps = [i for i, line in enumerate(lines[:-1][: TITLE_LINES + 1]) if i and line.after_blank]
    for index in gaps:
        line, above = lines[index], lines[:index]
        if all(one.filled == 1 for one in above) and (
            _is_header(line) or (alone and _may_be_header(line))
        ):
            log.warning(
                f"{place}: skipping the title above the header on {unit} {line.number} "
                f"({_start(line)!r})"
            )
            return lines[index:]
        if _is_header(line) and all(one.filled < line.filled for one in above):
            raise _title(first, place, unit)
    if alone and (width > 2 or len(second.cells) > 1):
        raise _title(first, place, unit)
    if 1 in gaps and len(first.cells) < len(second.cells) == len(lines[2].cells):
        raise _title(first, place, unit)
    if gaps and (gaps[0] == 1 or (_is_header(lines[gaps[0]]) and not _is_header(first))):
        log.warning(
            f"{place}: taking {unit} {first.number} ({_start(first)!r}) as the header; if it is a "
            f"title, delete what is above {unit} {lines[gaps[0]].number}"
        )
    return lines


def _may_be_header(line: Line) -> bool:
    """Whether the line could be a header. `Country,2020` and `,2020` could; `1,200` could not."""
    if not line.cells[0].strip():
        return True
    return line.filled > 1 and any(map(str.isalpha, "".join(line.cells)))


def _is_header(line: Line) -> bool:
    return len(line.cells) > 1 and all(any(map(str.isalpha, cell)) for cell in line.cells)


def _start(line: Line) -> str:
    return ", ".join(cell.strip() for cell in line.cells if cell.strip())[:40]


def _title(line: Line, place: object, unit: str) -> TabencError:
    return TabencError(
        f"{place}: {unit} {line.number} ({_start(line)!r}) looks like a title: it has fewer cells "
        f"than the {unit}s below. Delete what is above the header, or, if this is the header, "
        "give every column a name"
    )
