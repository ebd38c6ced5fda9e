"""What a sheet merges and hides, which openpyxl's streaming reader does not tell."""

import io
import logging
import posixpath
import re
import zipfile
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from openpyxl.worksheet.cell_range import CellRange

from tabenc.core.errors import TabencError
from tabenc.data.tables.cells import require_size
from tabenc.data.tables.layout import TITLE_LINES

log = logging.getLogger(__name__)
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
    return {n: [row[index] for index in kept] for n, row in rows.items() if n not in hidden}


def _unmerged(rows: Rows, merged: list[CellRange], place: Path) -> Rows:
    width = len(next(iter(rows.values())))
    used = [index for index in range(width) if any(row[index] for row in rows.values())]
    # Above the first row that has two cells of its own, a merged range is a title.
    numbers = sorted(rows)[: TITLE_LINES + 1]
    top = next((n for n in numbers if sum(map(bool, rows[n])) > 1), numbers[0])
    above = [one for one in merged if one.min_row == top - 1 and one.max_col > one.min_col]
    if above and (above[0].min_col > used[0] + 1 or above[0].max_col < used[-1] + 1):
        top -= 1  # it names some of the columns, and not the table
    given = {number: list(row) for number, row in rows.items()}
    for one in (one for one in merged if one.min_row >= top):
        columns = range(one.min_col - 1, min(one.max_col, width))
        require_size((one.max_row - top) * width, place)
        for number in range(one.min_row, one.max_row + 1):
            row = rows.setdefault(number, [""] * width)
            row[columns.start : columns.stop] = [given[one.min_row][columns.start]] * len(columns)
    # A merged title is set off from the header, as a blank row would set it off.
    titled = any(one.min_row < top for one in merged)
    rows = {n: row for n, row in sorted(rows.items()) if n >= top or not titled}
    return _with_one_header(rows, given, merged, top, used, place)


def _with_one_header(
    rows: Rows, given: Rows, merged: list[CellRange], top: int, used: list[int], place: Path
) -> Rows:
    """A name above several columns is joined to the names below it, as in `home won`."""
    last = top
    while True:
        wide = [one for one in merged if one.max_row == last and one.max_col > one.min_col]
        wide = [one for one in wide if one.min_row >= top]
        if not wide and not any(top <= one.min_row <= last < one.max_row for one in merged):
            break
        under = {index for one in wide for index in range(one.min_col - 1, one.max_col)}
        below = given.get(last + 1, [""] * len(given[top]))
        named = [any(given[n][i] for n in range(top, last + 1) if n in given) for i in used]
        twice = [
            own and bool(below[i]) for i, own in zip(used, named, strict=True) if i not in under
        ]
        if wide and (not twice or any(twice)):
            raise TabencError(
                f"{place}: the merged header {wide[0].coord} spans several columns, and row "
                f"{last + 1} may hold their names or data; give each column one name of its own"
            )
        last += 1
    levels = zip(
        *(rows.pop(number) for number in range(top, last + 1) if number in rows), strict=True
    )
    header = [" ".join(dict.fromkeys(filter(None, names))) for names in levels]
    return dict(sorted((rows | {last: header}).items()))
