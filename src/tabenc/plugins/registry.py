"""Install users' levels, templates, metrics and reading rules in the library's own dictionaries."""

import inspect
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

from tabenc.core.errors import TabencError
from tabenc.data.synthetic.templates import TEMPLATES
from tabenc.encoding.embeddings import EMBEDDINGS, Embedded
from tabenc.encoding.layouts import LAYOUTS
from tabenc.encoding.masks import MASKS
from tabenc.encoding.positions import POSITIONS
from tabenc.encoding.relations import BIASES, Relations
from tabenc.plugins import layouts, levels, trials
from tabenc.plugins.item import Item
from tabenc.scoring.metrics import METRICS
from tabenc.tokens.free_text import READINGS


class Kind(NamedTuple):
    table: dict[str, Any]  # the library's dictionary, which also holds the built-in entries
    trial: Callable[[Item], None]
    entry: Callable[[Item], Any]  # makes that dictionary's entry from an item


def _relations(item: Item) -> Relations:
    number = partial(levels.first_that_holds, item.functions)
    return Relations(number, len(item.functions) + 1, reads_text=True)


def _embeddings(item: Item) -> dict[str, Embedded]:
    return {f"own{number}": Embedded(one) for number, one in enumerate(item.functions, 1)}


KINDS = {
    "layout": Kind(LAYOUTS, layouts.trial, layouts.entry),
    "mask": Kind(MASKS, levels.mask, lambda item: item.functions),
    "positions": Kind(
        POSITIONS, levels.positions, lambda item: partial(levels.checked_positions, item)
    ),
    "relations": Kind(BIASES, levels.relations, _relations),
    "embeddings": Kind(EMBEDDINGS, levels.embeddings, _embeddings),
    "template": Kind(TEMPLATES, trials.template, lambda item: partial(trials.query, item)),
    "metric": Kind(METRICS, trials.metric, lambda item: partial(trials.verdict, item)),
    "reading": Kind(READINGS, trials.reading, lambda item: partial(trials.values, item)),
}
BUILT_IN = {name: set(kind.table) for name, kind in KINDS.items()}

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


def declare(
    kind: str, name: str, functions: tuple[Callable[..., Any], ...], **options: bool
) -> None:
    if name in BUILT_IN[kind]:
        raise TabencError(f"the {kind} {name} is built in; give yours another name")
    stack = [
        (frame.f_code.co_filename, line)
        for frame, line in traceback.walk_stack(inspect.currentframe())
    ]
    if _running:
        file, items = _running[-1]
        statement = next(place for place in reversed(stack) if place[0] == file)
        items.append(Item(kind, name, functions, options, *statement))
    else:  # a script or a notebook, which called tabenc.extend, which called this
        item = Item(kind, name, functions, options, *stack[2])
        try_out(item)
        install(item)


def try_out(item: Item) -> None:
    KINDS[item.kind].trial(item)


def install(item: Item) -> None:
    installed[item.key] = item
    KINDS[item.kind].table[item.name] = KINDS[item.kind].entry(item)


def remove(item: Item) -> None:
    if installed.get(item.key) is item:
        del installed[item.key], KINDS[item.kind].table[item.name]
