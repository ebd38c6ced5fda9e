"""The cells and numbers of a file of scores as people save it, by line number."""

import unicodedata
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from tabenc.core.errors import TabencError
from tabenc.core.formulas import unguarded
from tabenc.data.tables.records import NoColumnError, read_records

NO_SCORE = ("", "na", "n/a", "nan", "null", "none")
MAX_BYTES = 50_000_000


def read_rows(path: Path, columns: Sequence[str]) -> pd.DataFrame:
    """The cells under the header, by line number and lower-case column name."""
    if path.stat().st_size > MAX_BYTES:
        raise TabencError(f"{path} is over {MAX_BYTES // 10**6} MB: too large for a file of scores")
    try:
        names, rows, _ = read_records(path, columns, of_numbers=True)
    except NoColumnError as error:
        raise TabencError(f"{error}; --factors and --response choose other columns") from None
    cells = [
        [unicodedata.normalize("NFKC", str(unguarded(cell))) for cell in row]
        for row in rows.values()
    ]
    return pd.DataFrame(
        cells, list(rows), [str(unguarded(name)).lower() for name in names], dtype=str
    )


def numbers(path: Path, cells: pd.Series) -> pd.Series:
    """The cells as numbers. Percent signs or decimal commas must be used throughout."""
    typed = cells[~cells.str.lower().isin(NO_SCORE)]
    texts = typed.str.rstrip("% ") if typed.str.endswith("%").all() else typed
    texts = texts.str.replace("−", "-")
    # A number such as 1,200 may have a thousands separator, so it proves no decimal comma.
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
