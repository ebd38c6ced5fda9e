"""Delimited text, such as CSV and TSV."""

import csv
import io
import logging
import re
from collections import Counter
from collections.abc import Iterator
from itertools import dropwhile, islice
from pathlib import Path
from statistics import mean

from tabenc.core.errors import TabencError
from tabenc.core.table import Table
from tabenc.data.tables.layout import Line, filled_lines, to_table

log = logging.getLogger(__name__)

SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}
# Each pattern's name, and the fewest columns for which it counts as a separator, so that `km^2` is
# not split in two.
UNUSUAL = {"#": ("#", 2), r"\^": ("^", 3), "~": ("~", 3), " {2,}": ("runs of spaces", 2)}
SAMPLE = 200  # lines that decide the separator


class QuotingError(TabencError):
    """The text does not quote as CSV does."""


def read_delimited(text: str, path: Path) -> Table:
    if declared := re.match(r"(?i)sep=([^\w\n\"])\n", text):  # Excel's way to name the separator
        lines = _lines(text[declared.end() - 1 :], declared[1], path)
    else:
        lines = _unusual_lines(text, path) or _lines(text, _separator(text, path), path)
    table = to_table(lines, path, "line")
    cells = [table.header[0], *(row[0] for row in table.rows[:SAMPLE])]
    words = {len(cell.split()) for cell in cells}
    if len(table.header) == 1 and min(words) > 1 and (len(words) == 1 or "  " in "".join(cells)):
        log.warning(
            f"{path} is read as one column; if spaces set its columns apart, put two or more "
            "between them all, or save it as CSV"
        )
    return table


def cells_of(
    text: str, separator: str, path: Path, lenient: bool
) -> Iterator[tuple[int, list[str]]]:
    """The number and the cells of each line that is not blank, however many there are.

    If `lenient`, spaces may come before a quoted cell, and text after it.
    """
    if lenient:
        lines = filled_lines(_split(text, separator, path, lenient), path, limited=False)
    else:
        lines = _lines(text, separator, path, limited=False)
    return ((line.number, line.cells) for line in lines)


def _unusual_lines(text: str, path: Path) -> list[Line] | None:
    """The lines, if no usual separator is in the header and an unusual one fits all below it."""
    titled = re.match(r"\s*.*\n[ \t]*\n", text)
    for below in (text, *([text[titled.end() :]] if titled else [])):
        lines = list(islice(filter(None, map(str.strip, io.StringIO(below))), SAMPLE))
        if len(lines) < 2 or not SEPARATORS.keys().isdisjoint(lines[0]):
            continue
        for pattern, (name, fewest) in UNUSUAL.items():
            header, *rows = (re.split(pattern, line) for line in lines)
            if (
                all(header)
                and {len(row) for row in rows} == {len(header)}
                and len(header) >= fewest
            ):
                log.warning(
                    f"{path}: taking {name} as the separator; if it is one column, start the file "
                    "with the line sep=;"
                )
                split = (re.split(pattern, line.strip()) for line in text.split("\n"))
                return filled_lines(enumerate(split, 1), path)
    return None


def _lines(text: str, separator: str, path: Path, limited: bool = True) -> list[Line]:
    if separator == "\t":
        return _tab_lines(text, path, limited)
    try:
        lines = filled_lines(_split(text, separator, path), path, limited)
    except QuotingError:
        if '\\"' not in text:
            raise
        lines = filled_lines(_split(_doubled_quotes(text), separator, path), path, limited)
    for line in lines if f'{separator}"{separator}' in text else ():
        if any("\n" in cell and cell[0] == cell[-1] == separator for cell in line.cells):
            log.warning(
                f"{path}: a quotation mark joins line {line.number} to the next; "
                'if it is a ditto mark, write it as """"'
            )
            break
    return lines


def _tab_lines(text: str, path: Path, limited: bool) -> list[Line]:
    """Many programs write TSV with no quoting, and there a quotation mark is plain text."""

    def unquoted() -> list[Line]:
        return filled_lines(
            enumerate((line.split("\t") for line in text.split("\n")), 1), path, limited
        )

    try:
        quoted = filled_lines(_split(text, "\t", path), path, limited)
    except TabencError:
        return unquoted()
    # Two ditto marks also form a valid quoted cell, which would swallow the tabs between them.
    joined = next((line for line in quoted if "\t" in "".join(line.cells)), None)
    if joined is None or not _is_unquoted_table(plain := unquoted()):
        return quoted
    log.warning(
        f"{path}: reading quotation marks as text, since those from line {joined.number} on would "
        "join cells; if they do enclose a cell, put quotes round the header's names too"
    )
    return plain


def _doubled_quotes(text: str) -> str:
    """The text with each backslash-escaped quotation mark doubled instead, as in CSV."""
    return re.sub(r'\\(["\\])', lambda found: '""' if found[1] == '"' else "\\", text)


def _is_unquoted_table(lines: list[Line]) -> bool:
    """Below any title, each line has one cell for each name, and no name is in quotes."""
    rows = [line.cells for line in dropwhile(lambda line: len(line.cells) == 1, lines)]
    return len(set(map(len, rows))) == 1 and not any(name.startswith('"') for name in rows[0])


def _split(
    text: str, separator: str, path: Path, lenient: bool = False
) -> Iterator[tuple[int, list[str]]]:
    # If the first line has a space after every separator, the spaces belong to the separator.
    first = text.lstrip()[:10_000].partition("\n")[0]
    spaced = 0 < first.count(separator) == first.count(f"{separator} ")
    padded = spaced and f" {separator}" in first  # and so do those before it, as in `a  | b`
    reader = csv.reader(
        io.StringIO(text),
        delimiter=separator,
        strict=not lenient,
        skipinitialspace=spaced or lenient,
    )
    number = 1
    try:
        for cells in reader:
            yield number, list(map(str.rstrip, cells)) if padded else cells
            number = reader.line_num + 1
    except csv.Error as error:
        raise QuotingError(
            f"{path}: line {number} has a stray or unclosed quotation mark, or a cell of over "
            f'{csv.field_size_limit():,} characters ({error}); write a " inside a quoted cell as ""'
        ) from None


def _separator(text: str, path: Path) -> str:
    widths = {separator: _widths(text[:1_000_000], separator, path) for separator in SEPARATORS}
    found = _best_fits(widths, path)
    if found == [","]:  # commas are common in cells, and may fit a ragged file by chance
        found += _other_likely_separators(widths)
    if "\t" in found:  # a cell is unlikely to contain a tab
        return "\t"
    if len(found) > 1:
        raise TabencError(
            f"{path}: the separator could be {' or '.join(SEPARATORS[s] for s in found)}; "
            f"name it in a first line such as sep={found[-1]}"
        )
    return found[0]


def _best_fits(widths: dict[str, list[int]], path: Path) -> list[str]:
    """The separators that give the first lines one number of cells, or the one that is nearest."""
    if exact := [s for s, found in widths.items() if len(set(found)) == 1 and found[0] > 1]:
        return exact
    if path.suffix.lower() == ".tsv":
        return ["\t"]
    # A title, a ragged row or a single column, whose cells may hold a separator here and there.
    shares = {s: _share(found) for s, found in widths.items()}
    best = max(shares, key=shares.__getitem__)
    return [best if shares[best] >= 0.5 or any(width > 1 for width in widths[best][:1]) else ","]


def _other_likely_separators(widths: dict[str, list[int]]) -> list[str]:
    """The separators that split the first line that commas split, and half the lines below."""
    start = next((i for i, width in enumerate(widths[","]) if width > 1), SAMPLE)
    split = {s: [width > 1 for width in widths[s][start:]] for s in SEPARATORS if s != ","}
    return [s for s, lines in split.items() if lines[1:] and lines[0] and mean(lines[1:]) >= 0.5]


def _widths(text: str, separator: str, path: Path, escaped: bool = False) -> list[int]:
    """The number of cells in each of the first lines; 0 where the quoting goes wrong."""
    widths = []
    rows = (cells for _, cells in _split(text, separator, path) if "".join(cells).strip())
    try:
        for cells in islice(rows, SAMPLE):
            widths.append(len(cells))
    except TabencError:
        if '\\"' in text and not escaped:
            return _widths(_doubled_quotes(text), separator, path, escaped=True)
        widths.append(0)
    return widths


def _share(widths: list[int]) -> float:
    """The share of lines that are split into the commonest number of cells."""
    counts = Counter(width for width in widths if width > 1)
    return max(counts.values()) / len(widths) if counts else 0
