"""XLSX files."""

import io
import logging
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import IO, Any

import openpyxl

from tabenc.core.errors import TabencError
from tabenc.data.tables.cells import NoSheetError, text_of
from tabenc.data.tables.layout import Line, filled_lines
from tabenc.data.tables.limits import Limit
from tabenc.data.tables.sheet_cells import shown
from tabenc.data.tables.sheet_layout import SheetLayout, as_shown, layout_of

MAX_COLUMNS = 16_384  # of a sheet
logger = logging.getLogger(__name__)
_DAMAGE = (zipfile.BadZipFile, zlib.error, LookupError, SyntaxError, TypeError, ValueError, OSError)
# "Strict Open XML" has other names for the namespaces, which openpyxl does not know.
_STRICT = {
    b"purl.oclc.org/ooxml/" + old: b"schemas.openxmlformats.org/" + new
    for old, new in (
        (b"spreadsheetml/main", b"spreadsheetml/2006/main"),
        (b"officeDocument/relationships", b"officeDocument/2006/relationships"),
    )
}


def read_sheets(
    path: Path, limit: Limit, sheet: str | None = None, every: bool = False, stored: bool = False
) -> dict[str, list[Line]]:
    """The lines of the named sheet, or of the one visible sheet with cells, or of `every` one.

    With `stored`, a number has all its digits, whatever its format shows.
    """
    try:
        _require_small(path, limit)
        # openpyxl warns of styles and extensions that it drops, none of which is read here.
        with (
            warnings.catch_warnings(action="ignore"),
            _opened(path) as file,
            closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as book,
            zipfile.ZipFile(file) as archive,
        ):
            chosen = {one.title: one for one in _chosen(book, sheet, path)}
            layouts = {title: layout_of(archive, title) for title in chosen}
            found: dict[str, list[Line]] = {}
            rounded = {}
            for title, one in chosen.items():
                lines, rounded[title] = _lines(one, layouts[title], path, limit, stored)
                found |= {title: lines} if lines else {}
        if len(found) > 1 and not every:
            found = _without_notes(found, path)
        for title in found:
            _warn_of_rounding(rounded[title], title, path)
        return {title: _as_shown(found[title], layouts[title], path, limit) for title in found}
    except _DAMAGE as error:
        raise TabencError(
            f"{path}: not an XLSX workbook that can be read ({error}); "
            "save it again as XLSX with no password, or as CSV"
        ) from None


def _without_notes(sheets: dict[str, list[Line]], path: Path) -> dict[str, list[Line]]:
    """The largest sheet, if every other has a single column and so most likely holds notes."""
    filled = {title: [sum(map(bool, x.cells)) for x in lines] for title, lines in sheets.items()}
    wide = [title for title, counts in filled.items() if max(counts) > 1]
    found = f"{path}: {len(sheets)} sheets have cells ({', '.join(sheets)})"
    how = "with --sheet, as sheet= in Python, or in the examples' column `sheet`"
    if wide != [max(filled, key=lambda title: sum(filled[title]))]:
        raise TabencError(f"{found}; name one {how}")
    logger.warning(f"{found}; read {wide[0]}, since the rest have one column. Name another {how}")
    return {wide[0]: sheets[wide[0]]}


def _warn_of_rounding(rounded: list[str], title: str, path: Path) -> None:
    if rounded:
        logger.warning(
            f"{path}: a format hides digits in {len(rounded):,} cells of {title}, which are read "
            f"as they are shown ({rounded[0]}); to keep all digits, give them the format General"
        )


def _as_shown(lines: list[Line], layout: SheetLayout, path: Path, limit: Limit) -> list[Line]:
    width = max((len(line.cells) for line in lines), default=0)
    limit.require(path, cells=(len(lines) - 1) * width)
    rows = {line.number: line.cells + [""] * (width - len(line.cells)) for line in lines}
    after_blank = {line.number for line in lines if line.after_blank}
    visible = as_shown(rows, layout, path, limit)
    limit.require(path, size=sum(len(cell) for row in visible.values() for cell in row))
    return [Line(n, row, n in after_blank) for n, row in visible.items() if "".join(row).strip()]


def _require_small(path: Path, limit: Limit) -> None:
    """Refuse a workbook over the limit by counting its tags, which is much faster than parsing."""
    with zipfile.ZipFile(path) as archive:
        limit.require(path, size=sum(info.file_size for info in archive.infolist()))
        for name in archive.namelist():
            if "worksheets/" in name:
                limit.require(path, cells=archive.read(name).count(b"</c>") - MAX_COLUMNS)


def _opened(path: Path) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        if not any(name in archive.read("xl/workbook.xml") for name in _STRICT):
            return path.open("rb")
        with zipfile.ZipFile(file := io.BytesIO(), "w") as usual:
            for name in archive.namelist():
                part = archive.read(name)
                for old, new in _STRICT.items():
                    part = part.replace(old, new)
                usual.writestr(name, part)
    return file


def _chosen(book: Any, name: str | None, path: Path) -> list[Any]:
    """The sheet of that name, or else the visible ones."""
    if name is None:
        return [one for one in book.worksheets if one.sheet_state == "visible"]
    wanted = name.strip().casefold()
    if named := [one for one in book.worksheets if one.title.strip().casefold() == wanted]:
        return named
    raise NoSheetError(f"{path} has no sheet {name!r}; it has {', '.join(book.sheetnames)}")


def _lines(
    sheet: Any, layout: SheetLayout, path: Path, limit: Limit, stored: bool
) -> tuple[list[Line], list[str]]:
    """The sheet's lines, and a note on each cell whose format hides part of its value."""
    if layout.no_result:
        raise TabencError(
            f"{path}: the formula in {layout.no_result[0]} has no stored result; "
            "open the workbook in a spreadsheet program and save it"
        )
    rounded = []

    def text(cell: Any) -> str:
        if cell.value is None:
            return ""
        if cell.data_type == "e":
            return layout.large_numbers.get((cell.row, cell.column), cell.value)
        found, hides = (text_of(cell.value, path), False) if stored else shown(cell, path)
        if hides:
            rounded.append(f"{cell.coordinate} holds {text_of(cell.value, path)} and shows {found}")
        return found

    def rows() -> Iterator[tuple[int, list[str]]]:
        # The size that the sheet declares is not used: it may be wrong, and it counts formatted
        # empty cells.
        height, width = max(layout.widths), max(layout.widths.values())
        count = size = 0
        for number, row in enumerate(sheet.iter_rows(max_row=height, max_col=width), 1):
            row = row[: layout.widths.get(number, 0)]
            # A text is stored once, however many cells hold it.
            size += sum(len(cell.value) for cell in row if isinstance(cell.value, str))
            limit.require(path, size=size)
            cells = list(map(text, row))
            while cells and not cells[-1]:
                cells.pop()
            count += len(cells)
            limit.require(path, cells=count - width)
            yield number, cells

    return filled_lines(rows() if layout.widths else (), path, limited=False), rounded
