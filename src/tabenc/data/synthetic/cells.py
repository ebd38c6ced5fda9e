"""The cells of a synthetic table, and the split that they belong to."""

from collections.abc import Iterator
from functools import cache
from hashlib import blake2b
from struct import pack

from tabenc.core.errors import TabencError
from tabenc.data.draws import RANGE, words
from tabenc.data.synthetic.settings import Settings, too_few_tables

EMPTY = -1
PARTS = 32  # one for test, one for validation, and the rest for training
ATTEMPTS = 2000  # all these attempts miss a given part with a probability of 3e-28


def split_of(rows: list[list[int]]) -> str:
    """The one split in which this table may occur, in any order of its rows and columns."""
    content = [cell for row in sorted(map(sorted, rows)) for cell in row]
    part = blake2b(pack(f"<{len(content)}i", *content), digest_size=1).digest()[0] % PARTS
    return "test" if part == 0 else "validation" if part == 1 else "train"


@cache
def successors(values: int) -> list[int]:
    """Each value's successor in the mixability tables, the same for every seed and split."""
    return [word % values for word in words("successors", values)]


def draw(settings: Settings, key: str, rows: int, width: int, repetition: float) -> list[list[int]]:
    """A random table that belongs to the wanted split.

    Its size is fixed beforehand, so that rejecting tables of other splits favours no size.
    """
    for table in candidates(settings, key, rows, width, repetition):
        if split_of(table) == settings.split:
            return table
    raise TabencError(too_few_tables(rows, width, settings.values))


def candidates(
    settings: Settings, key: str, rows: int, width: int, repetition: float
) -> Iterator[list[list[int]]]:
    """Random tables of any split, enough of them to find one of each."""
    for attempt in range(ATTEMPTS):
        cells = _cells(settings, f"{key}/{attempt}", rows * width, width, repetition)
        yield [cells[start : start + width] for start in range(0, len(cells), width)]


def _cells(settings: Settings, key: str, count: int, width: int, repetition: float) -> list[int]:
    values = settings.values
    cells = [word % values for word in words(key, count)]
    if settings.similarity:
        successor = successors(values)
        for i in _picked(f"{key}/similarity", count, settings.similarity):
            if i % width:
                cells[i] = successor[cells[i - 1]]
    if repetition:
        repeated = words(f"{key}/repeated", 1)[0] % values
        for i in _picked(f"{key}/repetition", count, repetition):
            cells[i] = repeated
    if settings.missing:
        full = cells.copy()
        for i in _picked(f"{key}/missing", count, settings.missing):
            cells[i] = EMPTY
        for column, word in enumerate(words(f"{key}/kept", width)):
            if max(cells[column::width]) == EMPTY:  # a condition needs a value from its column
                i = column + word % (count // width) * width
                cells[i] = full[i]
    return cells


def _picked(key: str, count: int, probability: float) -> list[int]:
    threshold = int(probability * RANGE)
    return [i for i, word in enumerate(words(key, count)) if word < threshold]
