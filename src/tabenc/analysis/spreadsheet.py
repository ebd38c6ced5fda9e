"""The cells and numbers of a CSV file as people save it, by line number."""

import csv
import io
import unicodedata
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from tabenc.core.errors import TabencError

SEPARATORS = (",", ";", "\t", "|")
NO_SCORE = ("", "na", "n/a", "nan", "null", "none")
MAX_BYTES = 50_000_000


def read_rows(path: Path, columns: Sequence[str]) -> pd.DataFrame:
    """The cells under the header, by line number and lower-case column name."""
    if path.stat().st_size > MAX_BYTES:
        raise TabencError(f"{path} is over {MAX_BYTES // 10**6} MB: too large for a file of scores")
    try:
        text = unicodedata.normalize("NFKC", path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise TabencError(f"{path} is not UTF-8 text: save it as CSV UTF-8") from None

    lines = io.StringIO(text).readlines()
    start, separator = _find_header(path, lines, columns)
    reader = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True)
    try:
        header = [name.strip().lower() for name in next(reader)]
        records = [(start + reader.line_num, [cell.strip() for cell in row]) for row in reader]
    except csv.Error as error:
        raise TabencError(f"{path}, line {start + reader.line_num}: {error}") from None
    if twice := [name for name in header if name and header.count(name) > 1]:
        raise TabencError(f"{path}: two columns are named {twice[0]}; rename one")

    named = [index for index, name in enumerate(header) if name]
    cells = {}
    for line, row in records:
        if not any(row):
            continue
        if len(row) <= named[-1] or any(row[len(header) :]):
            raise TabencError(
                f"{path}, line {line}: {len(row)} cells under a header of {len(header)}"
            )
        cells[line] = [row[index] for index in named]
    return pd.DataFrame(
        list(cells.values()), list(cells), [header[index] for index in named], dtype=str
    )


def _find_header(path: Path, lines: list[str], columns: Sequence[str]) -> tuple[int, str]:
    """The header is the first line that names the columns, whatever stands above it."""
    absent = list(columns)
    for number, line in enumerate(lines[:100]):
        for separator in SEPARATORS:
            names = {name.strip().strip('"').strip().lower() for name in line.split(separator)}
            lacking = [column for column in columns if column.lower() not in names]
            if not lacking:
                return number, separator
            absent = min(absent, lacking, key=len)
    raise TabencError(
        f"{path} has no column {', '.join(absent)}. Its header must name {', '.join(columns)}; "
        "--factors and --response choose other columns"
    )


def numbers(path: Path, cells: pd.Series) -> pd.Series:
    """A percent sign or a decimal comma is read if the whole column is written that way."""
    typed = cells[~cells.str.lower().isin(NO_SCORE)]
    texts = typed.str.rstrip("% ") if typed.str.endswith("%").all() else typed
    # 1,200 alone may be a count of steps.
    grouped = texts.str.fullmatch(r"-?(\d+|[1-9]\d{0,2}(,\d{3})+)").all()
    if not grouped and not texts.str.contains(".", regex=False).any():
        texts = texts.str.replace(",", ".")
    values = pd.to_numeric(texts, errors="coerce").astype(float)
    if lines := values.index[~(values.abs() < 1e100)].tolist():  # its square must stay finite
        raise TabencError(
            f"{path}, line {lines[0]}: {typed[lines[0]]!r} is not a plain number. Write it like "
            "81.3, with a decimal point and no unit, or leave the cell empty"
        )
    return values
