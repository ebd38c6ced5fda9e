"""Add a level, a SQL template, a metric or a reading rule, in a file that `extensions` names."""

import re
from collections.abc import Callable, Iterable
from typing import TypeVar

from tabenc.core.errors import TabencError
from tabenc.core.table import Example, Table
from tabenc.data.synthetic.templates import Query, Template
from tabenc.encoding.coordinates import Array, Coordinates, Role, Span
from tabenc.encoding.masks import (
    Piece,
    either_global,
    everything,
    marker_scope,
    same_cell,
    same_column,
    same_row,
)
from tabenc.plugins.registry import declare
from tabenc.scoring.metrics import Metric
from tabenc.tokens.free_text import Reading, Reply

__all__ = [
    "Array",
    "Coordinates",
    "Example",
    "Query",
    "Reply",
    "Role",
    "Span",
    "Table",
    "either_global",
    "embeddings",
    "everything",
    "layout",
    "marker_scope",
    "mask",
    "metric",
    "positions",
    "reading",
    "relations",
    "same_cell",
    "same_column",
    "same_row",
    "template",
]

_Template = TypeVar("_Template", bound=Template)
_Metric = TypeVar("_Metric", bound=Metric)
_Reading = TypeVar("_Reading", bound=Reading)
MOST_RELATIONS = 64  # dense attention holds a plane of pairs for each


def layout(
    name: str,
    function: Callable[[Table], Iterable[Span]],
    *,
    lines: bool = False,
    marks_every_scope: bool = False,
) -> None:
    """A new level of T: the function yields a table's spans, each (text, role, row, column).

    With `lines`, the spans are joined as they are and each line is tokenised whole. Otherwise each
    is tokenised alone. `marks_every_scope` allows M4 to M6.
    """
    _require("layout", name, "T(?!.*PE$)[A-Z0-9]+", "T and then capitals or digits, like T3")
    _require_functions(f'layout("{name}", function)', function)
    declare("layout", name, (function,), lines=lines, marks_every_scope=marks_every_scope)


def mask(name: str, *pieces: Piece) -> None:
    """A new level of M: two tokens attend to each other if any of the pieces holds.

    A mask that lists `marker_scope` exists only with T2.
    """
    _require("mask", name, "M[A-Z0-9]+", "M and then capitals or digits, like M7")
    if not pieces or not all(map(callable, pieces)):
        raise TabencError(
            f'give each piece as a function of two tokens: mask("{name}", either_global, same_row)'
        )
    declare("mask", name, pieces)


def positions(name: str, function: Callable[[Coordinates], Array]) -> None:
    """A new level of PE: the function gets one input's NumPy arrays, and returns its positions."""
    _require("level", name, "(?!M)[A-Z0-9]+PE", "capitals or digits and then PE, like XPE")
    _require_functions(f'positions("{name}", function)', function)
    declare("positions", name, (function,))


def relations(name: str, *pieces: Piece) -> None:
    """A new level of B: a learned scalar for each piece, and one for pairs that match none.

    A pair of tokens gets the scalar of the first piece that holds for it.
    """
    _require("level", name, "B(?!.*PE$)[A-Z0-9]+", "B and then capitals or digits, like B2")
    _require_functions(f'relations("{name}", same_row, same_column)', *pieces)
    if len(pieces) > MOST_RELATIONS:
        raise TabencError(f"a bias has at most {MOST_RELATIONS} pieces, not {len(pieces)}")
    declare("relations", name, pieces)


def embeddings(name: str, *numbers: Callable[[Coordinates], Array]) -> None:
    """A new level of E: for each function, a token gets the vector of the number that it gives."""
    _require("level", name, "E(?!.*PE$)[A-Z0-9]+", "E and then capitals or digits, like E2")
    _require_functions(f'embeddings("{name}", lambda token: token.row)', *numbers)
    declare("embeddings", name, numbers)


def template(function: _Template) -> _Template:
    """Decorate a function that takes a `Query` and returns one SELECT on the table `w`."""
    declare("template", _name(function, "template"), (function,))
    return function


def metric(function: _Metric) -> _Metric:
    """Decorate a function that takes an `Example` and a prediction, and returns True or False."""
    declare("metric", _name(function, "metric"), (function,))
    return function


def reading(function: _Reading) -> _Reading:
    """Decorate a function that takes a `Reply`, and returns its answer's values, or None."""
    declare("reading", _name(function, "reading"), (function,))
    return function


def _require(kind: str, name: object, pattern: str, in_words: str) -> None:
    """Refuse a name that does not fit the factor's pattern.

    No two factors may share a name, since a filter such as `include: [T0-RPE]` identifies a level
    by its name alone.
    """
    if not isinstance(name, str) or not re.fullmatch(pattern, name):
        raise TabencError(f"a {kind}'s name is {in_words}, not {name!r}")


def _require_functions(example: str, *functions: object) -> None:
    if not functions or not all(map(callable, functions)):
        raise TabencError(f"give functions, without calling them: {example}")


def _name(function: object, kind: str) -> str:
    name = getattr(function, "__name__", "")
    if not callable(function) or not re.fullmatch("[A-Za-z_][A-Za-z0-9_]*", name):
        raise TabencError(
            f"write @{kind}, with no brackets, above a def whose name is letters, digits and _"
        )
    return name
