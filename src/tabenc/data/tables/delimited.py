"""CSV and TSV files."""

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
SAMPLE = 200  # lines that decide the separator


def read_delimited(text: str, path: Path) -> Table:
    if declared := re.match(r"(?i)sep=([,;\t|])\n", text):  # Excel's way to name the separator
        separator, text = declared[1], text[declared.end() - 1 :]
    else:
        separator = _separator(text, path)
    lines = _tab_lines(text, path) if separator == "\t" else _lines(text, separator, path)
    return to_table(lines, path, "line")


def _lines(text: str, separator: str, path: Path) -> list[Line]:
    lines = filled_lines(_split(text, separator, path), path)
    for line in lines if f'{separator}"{separator}' in text else ():
        if any("\n" in cell and cell[0] == cell[-1] == separator for cell in line.cells):
            log.warning(
                f"{path}: a quotation mark joins line {line.number} to the next; "
                'if it is a ditto mark, write it as """"'
            )
            break
    return lines


def _tab_lines(text: str, path: Path) -> list[Line]:
    """Many programs write TSV with no quoting, and there a quotation mark is plain text."""

    def unquoted() -> list[Line]:
        return filled_lines(enumerate((line.split("\t") for line in text.split("\n")), 1), path)

    try:
        quoted = filled_lines(_split(text, "\t", path), path)
    except TabencError:
        return unquoted()
    # Two ditto marks are also a well-formed quoted cell, which swallows the tabs between them.
    joined = next((line for line in quoted if "\t" in "".join(line.cells)), None)
    if joined is None or not _is_unquoted_table(plain := unquoted()):
        return quoted
    log.warning(
        f"{path}: reading quotation marks as text, since those from line {joined.number} on would "
        "join cells; if they do enclose a cell, put quotes round the header's names too"
    )
    return plain


def _is_unquoted_table(lines: list[Line]) -> bool:
    """Below any title, each line has one cell for each name, and no name is in quotes."""
    rows = [line.cells for line in dropwhile(lambda line: len(line.cells) == 1, lines)]
    return len(set(map(len, rows))) == 1 and not any(name.startswith('"') for name in rows[0])


def _split(text: str, separator: str, path: Path) -> Iterator[tuple[int, list[str]]]:
    # If the first line has a space after every separator, the spaces belong to the separator.
    first = text.lstrip()[:10_000].partition("\n")[0]
    spaced = 0 < first.count(separator) == first.count(f"{separator} ")
    reader = csv.reader(
        io.StringIO(text), delimiter=separator, strict=True, skipinitialspace=spaced
    )
    number = 1
    try:
        for cells in reader:
            yield number, cells
            number = reader.line_num + 1
    except csv.Error as error:
        raise TabencError(
            f"{path}: line {number} has a stray or unclosed quotation mark, or a cell of over "
            f'{csv.field_size_limit():,} characters ({error}); write a " inside a quoted cell as ""'
        ) from None


def _separator(text: str, path: Path) -> str:
    widths = {separator: _widths(text[:1_000_000], separator, path) for separator in SEPARATORS}
    found = _best_fits(widths, path)
    if found == [","]:  # commas are common in cells, and may fit a ragged file by chance
        found += _rivals_of_commas(widths)
    if "\t" in found:  # no cell is likely to hold one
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


def _rivals_of_commas(widths: dict[str, list[int]]) -> list[str]:
    """Those that split the first line that commas split, and half or more of the lines below."""
    start = next((i for i, width in enumerate(widths[","]) if width > 1), SAMPLE)
    split = {s: [width > 1 for width in widths[s][start:]] for s in SEPARATORS if s != ","}
    return [s for s, lines in split.items() if lines[1:] and lines[0] and mean(lines[1:]) >= 0.5]


def _widths(text: str, separator: str, path: Path) -> list[int]:
    """The number of cells in each of the first lines; 0 where the quoting goes wrong."""
    widths = []
    rows = (cells for _, cells in _split(text, separator, path) if "".join(cells).strip())
    try:
        for cells in islice(rows, SAMPLE):
            widths.append(len(cells))
    except TabencError:
        widths.append(0)
    return widths


def _share(widths: list[int]) -> float:
    """The share of lines that are split into the commonest number of cells."""
    counts = Counter(width for width in widths if width > 1)
    return max(counts.values()) / len(widths) if counts else 0
