"""XLSX files. A number keeps the digits that the sheet shows: 007, 1,200, 12.5%."""

import re
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import closing
from decimal import ROUND_HALF_UP, Decimal, localcontext
from pathlib import Path
from typing import Any

import openpyxl

from tabenc.core.errors import TabencError
from tabenc.core.table import Table
from tabenc.data.tables.cells import require_bytes, require_size, text_of
from tabenc.data.tables.layout import Line, filled_lines, to_table

MAX_COLUMNS = 16_384  # of a sheet
_DAMAGE = (zipfile.BadZipFile, zlib.error, LookupError, SyntaxError, TypeError, ValueError, OSError)
_LITERAL = r'(?:"[^"]*"|\\.|[$€£¥% ])*'
_FORMAT = re.compile(rf"({_LITERAL})([#,]*0+|[#,]+)(?:\.(0*)(#*))?({_LITERAL})")


def read_workbook(path: Path) -> Table:
    try:
        _require_small(path)
        sheets = _sheets(path)
    except _DAMAGE as error:
        raise TabencError(
            f"{path}: not an XLSX workbook that can be read ({error}); "
            "save it again as XLSX with no password, or as CSV"
        ) from None
    if len(sheets) > 1:
        raise TabencError(
            f"{path}: {len(sheets)} sheets have cells ({', '.join(sheets)}); "
            "hide the others, or save the table's sheet in a file of its own"
        )
    lines = next(iter(sheets.values()), [])
    width = max((len(line.cells) for line in lines), default=0)
    require_size((len(lines) - 1) * width, path)
    for line in lines:
        line.cells.extend([""] * (width - len(line.cells)))
    return to_table(lines, path, "row")


def _require_small(path: Path) -> None:
    """Parsing a million cells takes many seconds, and counting their tags does not."""
    with zipfile.ZipFile(path) as archive:
        require_bytes(sum(info.file_size for info in archive.infolist()), path)
        for name in archive.namelist():
            if "worksheets/" in name:
                require_size(archive.read(name).count(b"</c>") - MAX_COLUMNS, path)


def _sheets(path: Path) -> dict[str, list[Line]]:
    """The visible sheets that have cells."""
    # openpyxl warns of styles and extensions that it drops, none of which is read here.
    with (
        warnings.catch_warnings(action="ignore"),
        closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as values,
        closing(openpyxl.load_workbook(path, read_only=True)) as formulas,
    ):
        sheets = {
            sheet.title: filled_lines(_rows(sheet, formulas[sheet.title], path), path)
            for sheet in values.worksheets
            if sheet.sheet_state == "visible"
        }
    return {title: lines for title, lines in sheets.items() if lines}


def _rows(sheet: Any, formulas: Any, path: Path) -> Iterator[tuple[int, list[str]]]:
    sheet.reset_dimensions()  # some programs store a wrong size, which would cut the table
    valueless = set()
    for number, row in enumerate(sheet.iter_rows(), 1):
        cells = [_shown(cell, path) for cell in row]
        while cells and not cells[-1]:
            cells.pop()
        valueless |= {
            cell.coordinate
            for cell in row
            if cell.value is None and cell.data_type == "n" and hasattr(cell, "coordinate")
        }
        yield number, cells
    formulas.reset_dimensions()
    for row in formulas.iter_rows() if valueless else ():
        for cell in row:
            if cell.data_type == "f" and cell.coordinate in valueless:
                raise TabencError(
                    f"{path}: the formula in {cell.coordinate} has no stored result; "
                    "open the workbook in a spreadsheet program and save it"
                )


def _shown(cell: Any, path: Path) -> str:
    value = cell.value
    if type(value) not in (int, float):
        return text_of(value, path)
    digits = str(value) if type(value) is int else f"{value:.15g}"  # a spreadsheet's precision
    # Only the format of positive numbers, without its colours and padding.
    code = re.sub(r"\[\$([^]-]*)[^]]*]", r'"\1"', (cell.number_format or "").partition(";")[0])
    match = _FORMAT.fullmatch(re.sub(r"[_*].|\[[^]]*]", "", code))
    if not match or match[2].endswith(",") or not Decimal(digits).is_finite():
        return digits
    prefix, whole, fixed, optional, suffix = match.groups("")
    percent = "%" in re.sub(r'"[^"]*"|\\.', "", prefix + suffix)
    with localcontext(rounding=ROUND_HALF_UP):
        number = abs(Decimal(digits)) * (100 if percent else 1)
        text = f"{number:{',' if ',' in whole else ''}.{len(fixed + optional)}f}"
    integer, _, decimals = text.partition(".")
    decimals = decimals.rstrip("0").ljust(len(fixed), "0")
    text = integer.zfill(whole.count("0")) + (f".{decimals}" if decimals else "")
    return ("-" if value < 0 else "") + re.sub(r'["\\]', "", prefix + text + suffix).strip()
