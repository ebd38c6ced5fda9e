"""The SQL queries: a template is a function that writes one, over the table `w`."""

import re
from collections.abc import Callable, Sequence
from typing import TypeVar

from tabenc.core.table import Table
from tabenc.data.draws import Draws

T = TypeVar("T")


class Query:
    """The random choices open to a template. It must use no other randomness."""

    def __init__(self, table: Table, draws: Draws) -> None:
        self.table = table
        self._draws = draws

    def choice(self, options: Sequence[T]) -> T:
        return self._draws.choice(options)

    def column(self) -> str:
        return self._draws.choice(self.table.header)

    def value(self, column: str) -> str:
        """A cell of that column, never an empty one."""
        index = self.table.header.index(column)
        return self._draws.choice([row[index] for row in self.table.rows if row[index]])


Template = Callable[[Query], str]
OPERATORS = ("=", "!=")


def select(q: Query) -> str:
    return f"SELECT {q.column()} FROM w"


def condition(q: Query, operators: Sequence[str] = OPERATORS) -> str:
    column = q.column()
    return f"{column} {q.choice(operators)} {q.value(column)}"


def where(q: Query, conditions: int) -> str:
    text = f"{select(q)} WHERE {condition(q)}"
    for _ in range(conditions - 1):
        text += f" {q.choice(('AND', 'OR'))} {condition(q)}"
    return text


def where_in(q: Query, counts: Sequence[int]) -> str:
    column = q.column()
    values = ", ".join([q.value(column) for _ in range(q.choice(counts))])
    return f"{select(q)} WHERE {column} IN ({values})"


def subquery(q: Query) -> str:
    column = q.column()
    inner = f"SELECT {column} FROM w WHERE {column} = {q.value(column)}"
    return f"{select(q)} WHERE {column} {q.choice(OPERATORS)} ({inner})"


def limit(q: Query, text: str) -> str:
    return f"{text} LIMIT {q.choice((1, 2, 3))}"


TEMPLATES: dict[str, Template] = {
    "select": select,
    "limit": lambda q: limit(q, select(q)),
    "where1": lambda q: where(q, 1),
    "where2": lambda q: where(q, 2),
    "where3": lambda q: where(q, 3),
    "where4": lambda q: where(q, 4),
    "in": lambda q: where_in(q, (1, 2, 3)),
    "subquery": subquery,
    "equals": lambda q: f"{select(q)} WHERE {condition(q, ('=',))}",
    "in_limit": lambda q: limit(q, where_in(q, (2, 3))),
    "where2_limit": lambda q: limit(q, where(q, 2)),
    "where3_limit": lambda q: limit(q, where(q, 3)),
}
BUILT_IN = frozenset(TEMPLATES)
TRAINING = ("select", "limit", "where1", "where2", "where3", "where4", "in", "subquery")
COMPOSITIONAL = ("in_limit", "where2_limit", "where3_limit", "limit")
LOOKUPS = ("equals", "in")  # those that can have decoys

_CONDITION = r"c\d+ !?= \d+"
_SHAPE = re.compile(
    r"select c\d+ from w(?: where (?:"
    rf"(?P<where>{_CONDITION}(?: (?:and|or) {_CONDITION})*)"
    r"|(?P<in>c\d+ in \(\d+(?:, \d+)*\))"
    rf"|(?P<subquery>c\d+ !?= \(select c\d+ from w where {_CONDITION}\))"
    r"))?(?P<limit> limit \d+)?",
    re.ASCII,
)


def template_of(question: str) -> str | None:
    """The built-in template that a query has the form of. `equals` counts as `where1`."""
    match = _SHAPE.fullmatch(" ".join(question.lower().split()))
    if not match:
        return None
    parts = [name for name, text in match.groupdict().items() if text]
    if match["where"]:
        parts[0] += str(match["where"].count("="))
    name = "_".join(parts) or "select"
    return name if name in BUILT_IN else None
