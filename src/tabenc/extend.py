"""Add a mask, a SQL template or a metric, from a file that the config's `extensions` names."""

import re
from typing import TypeVar

from tabenc.core.errors import TabencError
from tabenc.core.table import Example, Table
from tabenc.data.synthetic.templates import Query, Template
from tabenc.encoding.coordinates import Array, Coordinates, Role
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

__all__ = [
    "Array",
    "Coordinates",
    "Example",
    "Query",
    "Role",
    "Table",
    "either_global",
    "everything",
    "marker_scope",
    "mask",
    "metric",
    "same_cell",
    "same_column",
    "same_row",
    "template",
]

_Template = TypeVar("_Template", bound=Template)
_Metric = TypeVar("_Metric", bound=Metric)


def mask(name: str, *pieces: Piece) -> None:
    """A new level of M: two tokens attend to each other if any of the pieces holds.

    A mask that lists `marker_scope` exists only with T2.
    """
    if not isinstance(name, str) or not re.fullmatch("M[A-Z0-9]+", name):
        raise TabencError(f"a mask's name is M and then capitals or digits, like M7, not {name!r}")
    if not pieces or not all(map(callable, pieces)):
        raise TabencError(
            f'give each piece as a function of two tokens: mask("{name}", either_global, same_row)'
        )
    declare("mask", name, pieces)


def template(function: _Template) -> _Template:
    """Decorate a function that takes a `Query` and returns one SELECT on the table `w`."""
    declare("template", _name(function, "template"), (function,))
    return function


def metric(function: _Metric) -> _Metric:
    """Decorate a function that takes an `Example` and a prediction, and returns True or False."""
    declare("metric", _name(function, "metric"), (function,))
    return function


def _name(function: object, kind: str) -> str:
    name = getattr(function, "__name__", "")
    if not callable(function) or not re.fullmatch("[A-Za-z_][A-Za-z0-9_]*", name):
        raise TabencError(
            f"write @{kind}, with no brackets, above a def whose name is letters, digits and _"
        )
    return name
