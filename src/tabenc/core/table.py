"""A table, and a question about one."""

from dataclasses import dataclass

MAX_BYTES = 100_000_000  # the largest table, and so the longest line of a file that holds one


@dataclass(frozen=True, slots=True)
class Table:
    """Cells are text, as typed. Every row is as long as the header."""

    header: list[str]
    rows: list[list[str]]


@dataclass(frozen=True, slots=True)
class Example:
    id: str
    table: Table
    question: str
    answers: list[str]
    canon: list[str] | None = None  # WikiTableQuestions' canonical form of each answer
    metadata: dict[str, str] | None = None  # the user's own columns
