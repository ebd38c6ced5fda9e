"""Trying a user's template, metric or reading rule out, so that it fails before any job starts."""

import sqlite3
from dataclasses import replace

import numpy as np

from tabenc.config.sources import Synthetic
from tabenc.core.errors import TabencError
from tabenc.core.table import Example, Table
from tabenc.data.draws import Draws
from tabenc.data.synthetic import Generator, Query
from tabenc.data.synthetic.sql import run_select
from tabenc.plugins.item import Item
from tabenc.tokens.free_text import Reply

TABLES = 20  # the number of tables that a template is tried on


def template(item: Item) -> None:
    generator = Generator(Synthetic(synthetic="train"))
    for index in range(TABLES):
        table = generator[index].table
        text, again = (query(item, Query(table, Draws(f"trial/{index}"))) for _ in range(2))
        try:
            same = text == again and run_select(table, text) == run_select(table, text)
        except sqlite3.Error as error:
            raise item.mistake(f"SQLite cannot run {text!r}: {error}") from None
        if not same:
            raise item.mistake(
                f"the same draws gave another query or answer ({text!r}); "
                "take every random choice from q.choice, q.column and q.value"
            )


def query(item: Item, q: Query) -> str:
    """The template's query. Every call goes through here, since a trial cannot see all cases."""
    text = item.call(item.functions[0], q)
    if not isinstance(text, str):
        raise item.mistake(f"a template returns SQL as text, not {text!r}")
    return text


def metric(item: Item) -> None:
    table = Table(["C0"], [["1"], ["2"]])
    example = Example("trial", table, "SELECT C0 FROM w", ["1", "2"])
    for prediction in (["1", "2"], ["2"], [], ["some text"]):
        verdict(item, example, prediction)


def verdict(item: Item, example: Example, prediction: list[str]) -> bool:
    """The metric's verdict. It is given copies, so that it cannot change what other metrics see."""
    copy = replace(example, answers=list(example.answers))
    case = f" (the answers were {example.answers!r:.200} and the prediction {prediction!r:.200})"
    try:
        result = item.call(item.functions[0], copy, list(prediction))
    except TabencError as error:
        raise TabencError(f"{error}{case}") from None
    if not isinstance(result, bool | np.bool_):
        raise item.mistake(f"a metric returns True or False, not {result!r}{case}")
    return bool(result)


def reading(item: Item) -> None:
    for text in ("Answer: 1 | 2", "It is 2.\nSo it is.", ""):
        values(item, Reply(text, False, "SELECT C0 FROM w", Table(["C0"], [["1"], ["2"]])))


def values(item: Item, reply: Reply) -> list[str] | None:
    """What the reading rule finds in the reply."""
    case = f" (the reply was {reply.text!r:.200})"
    try:
        found = item.call(item.functions[0], reply)
    except TabencError as error:
        raise TabencError(f"{error}{case}") from None
    if found is not None and not (isinstance(found, list) and all(type(x) is str for x in found)):
        raise item.mistake(f"a reading rule returns a list of texts or None, not {found!r}{case}")
    return found
