"""A sheet's merged, hidden and filled cells, which openpyxl's streaming reader does not report."""

import logging
import posixpath
import zipfile
from itertools import product
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from openpyxl.utils import coordinate_to_tuple, get_column_letter
from openpyxl.worksheet.cell_range import CellRange

from tabenc.core.errors import TabencError
from tabenc.data.tables.layout import TITLE_LINES
from tabenc.data.tables.levels import NAME, stacked_header
from tabenc.data.tables.limits import Limit

log = logging.getLogger(__name__)
LAST_DAY = 693_000  # about as many days before 1900 as a date can be
Rows = dict[int, list[str]]  # the cells of each row that has any, by its number; all equally long


class SheetLayout(NamedTuple):
    merged: list[CellRange]
    hidden_rows: set[int]
    hidden_columns: set[int]
    # Each row's width up to its last value; a cell that only has a format does not count.
    widths: dict[int, int]
    no_result: list[str]  # the places of formulas that were never computed
    # Under a date's format, openpyxl gives an error for a number that no date has.
    large_numbers: dict[tuple[int, int], str]


def layout_of(archive: zipfile.ZipFile, title: str) -> SheetLayout:
    """The layout of the sheet with this title."""
    sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    sheet = next(one for one in sheets if one.get("name") == title)
    link = next(value for key, value in sheet.items() if key.endswith("}id"))
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = next(one.attrib["Target"] for one in links if one.get("Id") == link)
    found, row = SheetLayout([], set(), set(), {}, [], {}), 0
    with archive.open(posixpath.normpath(posixpath.join("/xl", target)).lstrip("/")) as xml:
        for _, element in ElementTree.iterparse(xml):
            tag, hidden = element.tag.rpartition("}")[2], element.get("hidden") in ("1", "true")
            if tag == "mergeCell":
                found.merged.append(CellRange(element.attrib["ref"]))
            elif tag == "col" and hidden:
                first, last = (int(element.attrib[end]) for end in ("min", "max"))
                found.hidden_columns.update(range(first, min(last, 2**14) + 1))
            elif tag == "row":
                row = int(float(element.get("r", row + 1)))
                found.hidden_rows.update([row] * hidden)
                _add_cells(found, row, element)
                element.clear()
    return found


def _add_cells(layout: SheetLayout, row: int, cells: ElementTree.Element) -> None:
    namespace, column = cells.tag.removesuffix("row"), 0
    for cell in cells:
        column = coordinate_to_tuple(cell.attrib["r"])[1] if cell.get("r") else column + 1
        value = cell.findtext(f"{namespace}v")
        if value or cell.find(f"{namespace}is") is not None:
            layout.widths[row] = max(column, layout.widths.get(row, 0))
        if cell.get("t", "n") != "n":
            continue
        if not value and cell.find(f"{namespace}f") is not None:
            layout.no_result.append(f"{get_column_letter(column)}{row}")
        elif value and cell.get("s") and abs(float(value)) > LAST_DAY:
            layout.large_numbers[row, column] = value


def as_shown(rows: Rows, layout: SheetLayout, place: Path, limit: Limit) -> Rows:
    """The rows as the sheet shows them, with merged cells filled and a header of one row."""
    if not rows:
        return rows
    width = len(next(iter(rows.values())))
    merged = [
        one
        for one in layout.merged
        if one.min_row in rows and "".join(rows[one.min_row][one.min_col - 1 : one.min_col])
    ]
    if merged:
        rows = _unmerged(rows, merged, place, limit)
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


def _unmerged(rows: Rows, merged: list[CellRange], place: Path, limit: Limit) -> Rows:
    width = len(next(iter(rows.values())))
    used = [index for index in range(width) if any(row[index] for row in rows.values())]

    def columns(one: CellRange) -> list[int]:
        """The columns that a merged range covers, without those that are empty in every row."""
        return [index for index in used if one.min_col <= index + 1 <= one.max_col]

    wide = [one for one in merged if len(columns(one)) > 1]
    # Above the first row that has two cells of its own, a range from the first column is a title.
    numbers = sorted(rows)[: TITLE_LINES + 1]
    top = next((n for n in numbers if sum(map(bool, rows[n])) > 1), numbers[0])
    top -= any(one.min_row == top - 1 and columns(one)[0] > used[0] for one in wide)
    given = {number: list(row) for number, row in rows.items()}
    for one in (one for one in merged if one.min_row >= top):
        limit.require(place, cells=(one.max_row - top) * width)
        for number, index in product(range(one.min_row, one.max_row + 1), columns(one)):
            rows.setdefault(number, [""] * width)[index] = given[one.min_row][one.min_col - 1]
    if any(one.min_row < top for one in wide):
        log.warning(f"{place}: skipping the title above the header on row {top}")
        rows = {number: row for number, row in rows.items() if number >= top}

    # pandas merges the names in a header only sideways. Those are joined as a CSV file's are.
    header = stacked_header([[rows[n][index] for index in used] for n in sorted(rows)])
    if header and header.sure:
        bottom = sorted(rows)[header.depth - 1]
        tall = any(one.min_row < one.max_row and one.min_row <= bottom for one in merged)
        if not tall and all(one.max_row <= bottom for one in wide):
            return dict(sorted(rows.items()))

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
    joined = [" ".join(dict.fromkeys(filter(None, names))) for names in zip(*levels, strict=True)]
    if last > top:  # a name above several columns joins theirs, as in `home won`
        log.warning(
            f"{place}: taking rows {top} to {last} as the header ({', '.join(joined)!r:.60})"
        )
    return dict(sorted((rows | {last: joined}).items()))


def _names_its_columns(
    above: list[list[str]], row: list[str] | None, under: set[int], used: list[int]
) -> bool:
    """Whether the row below merged names continues the header. `under` are the names' columns."""
    others = [
        (any(line[i] for line in above), bool(row and row[i])) for i in used if i not in under
    ]
    if not row or not others or (True, True) in others:
        return False
    # A row with a gap under a name is not data. If the only evidence is a blank corner, the row
    # must look like names.
    return (True, False) in others or all(NAME.search(row[index]) for index in under)
