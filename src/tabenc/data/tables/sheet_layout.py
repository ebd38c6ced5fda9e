"""What a sheet merges and hides, which openpyxl's streaming reader does not tell."""

import io
import logging
import posixpath
import re
import zipfile
from itertools import product
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from openpyxl.worksheet.cell_range import CellRange

from tabenc.core.errors import TabencError
from tabenc.data.tables.cells import require_size
from tabenc.data.tables.layout import TITLE_LINES

log = logging.getLogger(__name__)
_NAME = re.compile(r"[^\W\d]|^(19|20)\d\d$")  # it has a letter, or is a year
Rows = dict[int, list[str]]  # the cells of each row that has any, by its number; all equally long


class SheetLayout(NamedTuple):
    merged: list[CellRange]
    hidden_rows: set[int]
    hidden_columns: set[int]


def layout_of(archive: zipfile.ZipFile, title: str) -> SheetLayout:
    """That of the sheet with this title."""
    sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    sheet = next(one for one in sheets if one.get("name") == title)
    link = next(value for key, value in sheet.items() if key.endswith("}id"))
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = next(one.attrib["Target"] for one in links if one.get("Id") == link)
    xml = archive.read(posixpath.normpath(posixpath.join("/xl", target)).lstrip("/"))
    found, row = SheetLayout([], set(), set()), 0
    worth_parsing = re.search(rb'mergeCell |hidden="(1|true)"', xml)
    for _, element in ElementTree.iterparse(io.BytesIO(xml)) if worth_parsing else ():
        tag, hidden = element.tag.rpartition("}")[2], element.get("hidden") in ("1", "true")
        if tag == "mergeCell":
            found.merged.append(CellRange(element.attrib["ref"]))
        elif tag == "col" and hidden:
            first, last = (int(element.attrib[end]) for end in ("min", "max"))
            found.hidden_columns.update(range(first, min(last, 2**14) + 1))
        elif tag == "row":
            row = int(element.get("r", row + 1))
            found.hidden_rows.update([row] * hidden)
            element.clear()
    return found


def as_shown(rows: Rows, layout: SheetLayout, place: Path) -> Rows:
    """The visible cells, each of a merged range with its value, under a header of one row."""
    if not rows:
        return rows
    width = len(next(iter(rows.values())))
    merged = [
        one
        for one in layout.merged
        if one.min_row in rows and "".join(rows[one.min_row][one.min_col - 1 : one.min_col])
    ]
    if merged:
        rows = _unmerged(rows, merged, place)
    kept = [index for index in range(width) if index + 1 not in layout.hidden_columns]
    gone = [
        index for index in set(range(width)) - set(kept) if any(r[index] for r in rows.values())
    ]
    if (hidden := layout.hidden_rows & rows.keys()) or gone:
        log.warning(
            f"{place}: leaving out {len(hidden):,} hidden rows and {len(gone):,} hidden columns; "
            "to read them, show them in the sheet"
        )
    if min(rows) in hidden:
        log.warning(f"{place}: its first row, {min(rows)}, is hidden, and so is not the header")
    return {n: [row[index] for index in kept] for n, row in rows.items() if n not in hidden}


def _unmerged(rows: Rows, merged: list[CellRange], place: Path) -> Rows:
    width = len(next(iter(rows.values())))
    used = [index for index in range(width) if any(row[index] for row in rows.values())]

    def columns(one: CellRange) -> list[int]:
        """Those that it covers. One that is merged only for width holds nothing in any row."""
        return [index for index in used if one.min_col <= index + 1 <= one.max_col]

    wide = [one for one in merged if len(columns(one)) > 1]
    # Above the first row that has two cells of its own, a range from the first column is a title.
    numbers = sorted(rows)[: TITLE_LINES + 1]
    top = next((n for n in numbers if sum(map(bool, rows[n])) > 1), numbers[0])
    top -= any(one.min_row == top - 1 and columns(one)[0] > used[0] for one in wide)
    given = {number: list(row) for number, row in rows.items()}
    for one in (one for one in merged if one.min_row >= top):
        require_size((one.max_row - top) * width, place)
        for number, index in product(range(one.min_row, one.max_row + 1), columns(one)):
            rows.setdefault(number, [""] * width)[index] = given[one.min_row][one.min_col - 1]
    if any(one.min_row < top for one in wide):
        log.warning(f"{place}: skipping the title above the header on row {top}")
        rows = {number: row for number, row in rows.items() if number >= top}

    last = top
    while True:
        groups = [one for one in wide if one.min_row >= top and one.max_row == last]
        if not groups and not any(top <= one.min_row <= last < one.max_row for one in merged):
            break
        under = {index for one in groups for index in columns(one)}
        above = [given[number] for number in range(top, last + 1) if number in given]
        if groups and not _names_its_columns(above, given.get(last + 1), under, used):
            raise TabencError(
                f"{place}: the merged header {groups[0].coord} spans several columns, and row "
                f"{last + 1} may hold their names or data; give each column one name of its own"
            )
        last += 1
    if across := next((one for one in wide if one.min_row > last), None):
        log.warning(f"{place}: each column of the merged range {across.coord} gets its value")
    levels = [rows.pop(number) for number in range(top, last + 1) if number in rows]
    header = [" ".join(dict.fromkeys(filter(None, names))) for names in zip(*levels, strict=True)]
    if last > top:  # a name above several columns joins theirs, as in `home won`
        log.warning(
            f"{place}: taking rows {top} to {last} as the header ({', '.join(header)!r:.60})"
        )
    return dict(sorted((rows | {last: header}).items()))


def _names_its_columns(
    above: list[list[str]], row: list[str] | None, under: set[int], used: list[int]
) -> bool:
    """Whether a row below merged names goes on with the header. `under` are their columns."""
    others = [
        (any(line[i] for line in above), bool(row and row[i])) for i in used if i not in under
    ]
    if not row or not others or (True, True) in others:
        return False
    # A gap under a name is no data. With only a blank corner to go by, the row must read as names.
    return (True, False) in others or all(_NAME.search(row[index]) for index in under)
