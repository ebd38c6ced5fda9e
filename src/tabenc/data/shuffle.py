"""The same table with its rows or columns in another order."""

import re

from tabenc.core.table import Example, Selection, Table
from tabenc.data.draws import Draws

# English words with which a question may point at a place in the table.
_OF_ORDER = {
    "rows": re.compile(
        r"\b(?:first|second|third|fourth|fifth|[1-9](?:st|nd|rd|th)|last|next|previous\w*|prior"
        r"|preced\w+|follow\w*|succe\w+|beneath|top|bottom|consecutive\w*|streak|rows?"
        r"|(?:before|after|above|below|under|between)(?! \d)"
        r"|listed (?:first|last|before|after|above|below|under|between))\b"
    ),
    "columns": re.compile(r"\b(?:columns?|left(?:most)?|right(?:most)?)\b"),
}


def may_depend_on_order(example: Example, axis: str) -> bool:
    """Whether a shuffle might change the answer to a question in words, as to "who is last?".

    A word of the header, as in "first elected", does not count, nor does "after 1990".
    """
    if example.selection or example.question.lstrip().casefold().startswith("select "):
        return False  # it is a filter, or SQLite gives the new answer
    header = " ".join(example.table.header).casefold().split()
    return any(x not in header for x in _OF_ORDER[axis].findall(example.question.casefold()))


def shuffled(table: Table, axis: str, key: str) -> Table:
    """`axis` is `rows` or `columns`. The order depends on `key` and the table's size alone."""
    order = _order(table, axis, key)
    if axis == "rows":
        return Table(table.header, [table.rows[i] for i in order])
    header, *rows = ([row[i] for i in order] for row in [table.header, *table.rows])
    return Table(header, rows)


def moved(selection: Selection, table: Table, axis: str, key: str) -> Selection:
    """The selection of the same cells, once the table is `shuffled`."""
    order = _order(table, axis, key)
    if axis == "columns":
        return selection._replace(column=order.index(selection.column))
    selected = set(selection.rows)
    return selection._replace(rows=tuple(new for new, old in enumerate(order) if old in selected))


def _order(table: Table, axis: str, key: str) -> list[int]:
    count = len(table.rows if axis == "rows" else table.header)
    return Draws(f"shuffle/{key}").reordering(count)
