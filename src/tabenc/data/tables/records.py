"""The rows of a file whose columns are known by name, such as a sheet of questions or of scores."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from tabenc.core.errors import TabencError
from tabenc.core.formulas import unguarded
from tabenc.core.table import Table
from tabenc.data.tables.cells import read_text, text_of
from tabenc.data.tables.delimited import SEPARATORS, cells_of
from tabenc.data.tables.limits import SHEET

SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".parquet")
HEADER_LINES = 100  # how far down the header is looked for
Numbered = Iterator[tuple[int, list[Any]]]


class Records(NamedTuple):
    names: list[str]  # as typed
    rows: dict[int, list[Any]]  # by number. Cells are text; in Parquet, also lists, dicts or Tables
    unit: str  # what the user calls a row


class NoColumnError(TabencError):
    """The file lacks a column, which the caller may have a remedy for."""


def read_records(path: Path, columns: Sequence[str], of_numbers: bool = False) -> Records:
    """The rows under the first line that names these columns, in any letter case.

    A column may have other names, as in `answer|answers`. If the file is `of_numbers`, a
    sheet gives the values that it stores, not those it shows, and stray text is passed over.
    """
    if not path.is_file():
        raise TabencError(f"{path}: no such file; check the path")
    reader = {".xlsx": _of_workbook, ".parquet": _of_parquet}.get(path.suffix.lower(), _of_text)
    lines, unit = reader(path, columns, of_numbers), "line" if reader is _of_text else "row"
    header = [name.strip() for name in next(lines)[1]]
    folded = [name.lower() for name in header]
    if twice := [name for name in folded if name and folded.count(name) > 1]:
        raise TabencError(f"{path}: two columns are named {twice[0]}; rename one")
    named, rows = [index for index, name in enumerate(header) if name], {}
    nameless = [index for index in range(named[0], len(header)) if not header[index]]
    body = list(lines)
    # If the rows differ in length, an extra cell comes from a stray separator.
    even = len({len(cells) for _, cells in body}) == 1
    for number, cells in body:
        cells = [cell.strip() if isinstance(cell, str) else cell for cell in cells]
        if any(cell != "" for cell in cells):
            extra = cells[len(header) :]
            if len(cells) <= named[-1] or any(extra) or (extra and not even and not of_numbers):
                raise TabencError(
                    f"{path}, {unit} {number}: {len(cells)} cells under a header of {len(header)}; "
                    "give each row one cell for each column, with quotes round any that holds the "
                    "separator"
                )
            unnamed = (cells[index] for index in nameless if index < len(cells))
            if not of_numbers and (stray := next(filter(None, unnamed), None)):
                raise TabencError(
                    f"{path}, {unit} {number}: {stray!r} is in a column with no name; name the "
                    "column, or put several answers in one cell, with | between them"
                )
            rows[number] = [cells[index] for index in named]
    return Records([header[index] for index in named], rows, unit)


def _lacking(names: Sequence[str], columns: Sequence[str]) -> list[str]:
    found = {name.strip().strip('"').strip().lower() for name in names}
    found |= {str(unguarded(name)) for name in found}
    return [column for column in columns if found.isdisjoint(column.lower().split("|"))]


def _no_column(path: Path, lacks: list[list[str]], columns: Sequence[str]) -> NoColumnError:
    absent, wanted = (
        ", ".join(column.partition("|")[0] for column in some)
        for some in (min(lacks, key=len, default=columns), columns)
    )
    return NoColumnError(f"{path} has no column {absent}. Its header must name {wanted}")


def _of_text(path: Path, columns: Sequence[str], of_numbers: bool) -> Numbered:
    lines, lacks = read_text(path, SHEET).split("\n"), []
    for number, line in enumerate(lines[:HEADER_LINES]):
        for separator in SEPARATORS:
            lacks.append(_lacking(line.split(separator), columns))
            if not lacks[-1]:
                return cells_of(
                    "\n" * number + "\n".join(lines[number:]), separator, path, of_numbers
                )
    raise _no_column(path, lacks, columns)


def _of_workbook(path: Path, columns: Sequence[str], of_numbers: bool) -> Numbered:
    """The records of the workbook's sheet that has these columns. Other sheets may hold tables."""
    from tabenc.data.tables.workbook import read_sheets

    found, lacks = {}, []
    for title, lines in read_sheets(path, SHEET, every=True, stored=of_numbers).items():
        own = [_lacking(line.cells, columns) for line in lines[:HEADER_LINES]]
        lacks += own
        if [] in own:
            found[title] = lines[own.index([]) :]
    if len(found) > 1:
        raise TabencError(f"{path}: the sheets {', '.join(found)} all have those columns; keep one")
    if not found:
        raise _no_column(path, lacks, columns)
    return ((line.number, line.cells) for line in next(iter(found.values())))


def _of_parquet(path: Path, columns: Sequence[str], _: bool) -> Numbered:
    from tabenc.data.tables.parquet import read_sheet

    frame = read_sheet(path)
    frame = frame.reset_index([name for name in frame.index.names if name and name not in frame])
    if lacks := _lacking(names := list(map(str, frame.columns)), columns):
        raise _no_column(path, [lacks], columns)

    def text(value: Any) -> Any:
        if isinstance(value, str | Table):
            return value
        if isinstance(value, dict):
            return {key: text(one) for key, one in value.items()}
        return list(map(text, value)) if getattr(value, "ndim", 0) else text_of(value, path)

    rows = zip(*(map(text, frame[name].array) for name in frame.columns), strict=True)
    return enumerate([names, *map(list, rows)])
