"""A table, and a question about one."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

MAX_BYTES = 100_000_000  # the largest table, and so the longest line of a file that holds one
OPERATIONS = ("none", "count", "sum", "average", "minimum", "maximum")


@dataclass(frozen=True, slots=True)
class Table:
    """Cells are text, as typed. Every row is as long as the header."""

    header: list[str]
    rows: list[list[str]]


class Selection(NamedTuple):
    """Some data cells of one column, and the operation that makes an answer of them."""

    operation: str
    column: int  # an index into the header
    rows: tuple[int, ...]  # indices into the rows, ascending


@dataclass(frozen=True, slots=True)
class Example:
    id: str
    table: Table
    question: str
    answers: list[str]
    canon: list[str] | None = None  # WikiTableQuestions' canonical form of each answer
    metadata: dict[str, str] | None = None  # the user's own columns
    selection: Selection | None = None  # where the answer comes from, if that is known


def metadata_value(metadata: Mapping[str, str], column: str) -> str | None:
    """An example's value in a metadata column, whose name may be in any letter case."""
    names = column.strip().casefold(), column.strip().casefold() + "_"
    return next((value.strip() for key, value in metadata.items() if key.casefold() in names), None)
