"""A training example with fewer rows and the same answer, which is far cheaper to learn from.

That holds for a question that filters the rows and may aggregate them, as WikiSQL's do. It does not
hold for one that compares rows, as in "who came next?".
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

from tabenc.core.table import Example
from tabenc.data.draws import Draws
from tabenc.data.synthetic.sql import is_query
from tabenc.selection.ways import ways_to


def cut(example: Example, heights: Sequence[int], key: str) -> Example:
    """The example with a number of rows drawn from `heights`, or more if its answer needs them.

    Up to half of the other rows are those that share most words with the question, since they are
    the hardest to reject. The rows keep their order.
    """
    rows, draws = example.table.rows, Draws(f"cut/{key}")
    height = draws.choice(heights)
    if len(rows) <= height or is_query(example.question):  # a subquery reads other rows
        return example
    needed, asked = _needed_rows(example), _words(example.question)
    others = [row for row in draws.sample(range(len(rows)), len(rows)) if row not in needed]
    room = max(height - len(needed), 1)
    shared = {row: len(asked & _words(" ".join(rows[row]))) for row in others}
    close = sorted(others, key=lambda row: -shared[row])[: (room + 1) // 2]
    kept = sorted([*needed, *list(dict.fromkeys([*close, *others]))[:room]])
    if selection := example.selection:
        selection = selection._replace(rows=tuple(map(kept.index, selection.rows)))
    table = replace(example.table, rows=[rows[row] for row in kept])
    return replace(example, table=table, selection=selection)


@lru_cache(maxsize=2**16)
def _words(text: str) -> frozenset[str]:
    return frozenset(re.findall(r"\w+", text.casefold()))


def _needed_rows(example: Example) -> set[int]:
    """The rows of the selection. Without one, every row that the answer might be made from.

    A number that could be a count needs them all, and so does an answer that no selection gives.
    """
    if example.selection:
        return set(example.selection.rows)
    ways = list(ways_to(example.answers, example.table))
    choices = [choice for way in ways for choice in way.choices if choice.least]
    of_several = any(
        way.operation in ("sum", "average") and way.smallest().rows[1:] for way in ways
    )
    if not ways or of_several:  # another subset may add up to the same
        return set(range(len(example.table.rows)))
    return {row for choice in choices for row in choice.rows}
