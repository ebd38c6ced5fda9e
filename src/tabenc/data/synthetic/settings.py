"""What the paper sets for each synthetic set, and which settings cannot work."""

from dataclasses import dataclass
from math import comb

from tabenc.config.sources import Decoys, Synthetic
from tabenc.core.errors import TabencError
from tabenc.data.synthetic.templates import COMPOSITIONAL, LOOKUPS, TEMPLATES, TRAINING
from tabenc.data.tables.limits import TABLE

NAMES = 14  # a shuffled header is a subset of C0 to C13
MAX_COLUMNS = 1000
MAX_VALUES = 1_000_000
MIN_TABLES = 1000  # the fewest distinct tables of each size; with fewer, a split may get none


@dataclass(frozen=True, slots=True)
class Settings:
    split: str  # train, validation or test
    rows: tuple[int, ...]
    columns: tuple[int, ...]
    values: int
    templates: tuple[str, ...]
    similarity: float
    repetition: tuple[float, ...]  # R of the consistency set, drawn for each table
    missing: float
    decoys: Decoys


def resolve(source: Synthetic) -> Settings:
    name = source.synthetic
    sizes = (4, 5, 9, 10, 11, 12) if name == "structure" else (6, 7, 8)
    similarity = 1.0 if name == "mixability" else 0.0
    missing = 0.2 if name == "missing" else 0.0
    return Settings(
        split=name if name in ("train", "validation") else "test",
        rows=source.rows or sizes,
        columns=source.columns or sizes,
        values=source.values,
        templates=_templates(source),
        similarity=similarity if source.similarity is None else source.similarity,
        repetition=(0.2, 0.4) if name == "consistency" else (0.0,),
        missing=missing if source.missing is None else source.missing,
        decoys=source.decoys or name == "decoys",
    )


def _templates(source: Synthetic) -> tuple[str, ...]:
    if source.synthetic == "decoys":  # an unknown name stays, to be refused
        listed = source.templates or LOOKUPS
        return tuple(name for name in listed if name in LOOKUPS or name not in TEMPLATES)
    if source.templates:
        return source.templates
    if source.decoys:
        return LOOKUPS
    return COMPOSITIONAL if source.synthetic == "compositional" else TRAINING


def check(source: Synthetic) -> None:
    """Refuse an unknown template, or sizes that cannot be generated."""
    if mistake := _mistake(resolve(source), source.shuffle_header):
        raise TabencError(f"synthetic set {source.synthetic}: {mistake}")


def _mistake(settings: Settings, shuffle_header: bool) -> str | None:
    for name in settings.templates:
        if name not in TEMPLATES:
            return f"templates: unknown template {name!r}; choose from {', '.join(TEMPLATES)}"
    widest = max(settings.columns)
    if widest > (NAMES if shuffle_header else MAX_COLUMNS):
        return (
            f"columns: {widest} is too many; a shuffled header has at most {NAMES} names, "
            f"and `shuffle_header: false` allows {MAX_COLUMNS:,}"
        )
    if max(settings.rows) * widest > TABLE.cells:
        return f"rows: {max(settings.rows):,} × {widest} is over the limit of {TABLE.cells:,} cells"
    if settings.values > MAX_VALUES:
        return f"values: {settings.values:,} is over the limit of {MAX_VALUES:,}"
    rows, columns = min(settings.rows), min(settings.columns)
    if settings.decoys and not set(settings.templates) & set(LOOKUPS):
        return f"templates: only {' and '.join(LOOKUPS)} have decoys, and neither is listed"
    if settings.decoys and (rows < 2 or columns < 3):
        return f"decoys need at least 2 rows and 3 columns, and a table may have {rows} × {columns}"
    # Tables that differ only in order count as one, and at S = 1 a row's first cell determines the
    # row.
    free = 1 if settings.similarity == 1 else columns
    different_rows = min(comb(settings.values + free - 1, free), MIN_TABLES)
    if comb(different_rows + rows - 1, different_rows - 1) < MIN_TABLES:
        return too_few_tables(rows, columns, settings.values)
    return None


def too_few_tables(rows: int, columns: int, values: int) -> str:
    return (
        f"there are too few different tables of {rows} × {columns} cells with {values} values to "
        "keep training, validation and test apart; raise values, rows or columns"
    )
