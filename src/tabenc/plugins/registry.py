"""Users' items in the library's own tables of masks, templates and metrics."""

import inspect
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from tabenc.core.errors import TabencError
from tabenc.data.synthetic.templates import TEMPLATES
from tabenc.encoding.masks import MASKS
from tabenc.plugins import trials
from tabenc.plugins.item import Item, Kind
from tabenc.scoring.metrics import METRICS

TABLES: dict[Kind, dict[str, Any]] = {"mask": MASKS, "template": TEMPLATES, "metric": METRICS}
BUILT_IN = {kind: tuple(table) for kind, table in TABLES.items()}

installed: dict[str, Item] = {}
_running: list[tuple[str, list[Item]]] = []


@contextmanager
def collecting(file: str) -> Iterator[list[Item]]:
    """While `file` runs, gather what it declares instead of installing it."""
    _running.append((file, []))
    try:
        yield _running[-1][1]
    finally:
        _running.pop()


def declare(kind: Kind, name: str, functions: tuple[Callable[..., Any], ...]) -> None:
    if name in BUILT_IN[kind]:
        raise TabencError(f"the {kind} {name} is built in; give yours another name")
    stack = [
        (frame.f_code.co_filename, line)
        for frame, line in traceback.walk_stack(inspect.currentframe())
    ]
    if _running:
        file, items = _running[-1]
        statement = next(place for place in reversed(stack) if place[0] == file)
        items.append(Item(kind, name, functions, *statement))
    else:  # a script or a notebook, which called tabenc.extend, which called this
        item = Item(kind, name, functions, *stack[2])
        try_out(item)
        install(item)


def try_out(item: Item) -> None:
    {"mask": trials.mask, "template": trials.template, "metric": trials.metric}[item.kind](item)


def install(item: Item) -> None:
    installed[item.key] = item
    if item.kind == "mask":
        MASKS[item.name] = item.functions
    else:
        checked = trials.query if item.kind == "template" else trials.verdict
        TABLES[item.kind][item.name] = partial(checked, item)


def remove(item: Item) -> None:
    if installed.get(item.key) is item:
        del installed[item.key], TABLES[item.kind][item.name]
