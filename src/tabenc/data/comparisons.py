"""Generated questions that compare numbers in real tables, to train a model on.

A real question that says "less than" seldom needs it, as its other conditions find the row. So a
model that sees only those does not learn which way a comparison goes. These questions all need it.
"""

import operator
import re
from collections.abc import Iterable, Iterator

from tabenc.core.table import Example, Selection, Table
from tabenc.data.draws import Draws
from tabenc.data.lookups import generate, plain, usable_columns

_WHOLE_NUMBER = re.compile(r"[0-9]{1,15}")
DIRECTIONS = [
    (
        operator.lt,
        ["less than", "smaller than", "lower than", "fewer than", "under", "below", "before"],
    ),
    (
        operator.gt,
        ["more than", "larger than", "higher than", "greater than", "over", "above", "after"],
    ),
]
# A question's frame, and how it words an equality and a comparison.
WORDINGS = [
    ("What is the {asked} when {conditions}?", "{name} is {value}", "{name} is {than} {value}"),
    (
        "What was the {asked} where {conditions}?",
        "the {name} was {value}",
        "the {name} was {than} {value}",
    ),
    ("Which {asked} has {conditions}?", "a {name} of {value}", "a {name} {than} {value}"),
    ("What {asked} had {conditions}?", "{value} as the {name}", "{than} {value} {name}"),
    ("Name the {asked} with {conditions}", "{name} of {value}", "{name} {than} {value}"),
]


def generate_comparisons(examples: Iterable[Example], count: int, seed: int) -> Iterator[Example]:
    """`count` questions, each about some rows and columns of one of the examples' tables."""
    needs = "two columns with different names, of which one holds different whole numbers"
    return generate("comparison", _comparison, needs, examples, count, seed)


def _comparison(name: str, table: Table, draws: Draws) -> Example | None:
    """A question with a comparison and, half of the time, an equality that does not settle it."""
    heights = range(len(table.rows))
    usable = [i for i in usable_columns(table, 0) if all(plain(row[i]) for row in table.rows)]
    numeric = [i for i in usable if all(_WHOLE_NUMBER.fullmatch(row[i]) for row in table.rows)]
    if not numeric or len(usable) < 2:
        return None
    compared = draws.choice(numeric)
    asked, *others = draws.sample([i for i in usable if i != compared], len(usable) - 1)
    numbers = [int(row[compared]) for row in table.rows]
    limit = max(draws.choice(numbers) + draws.choice((-1, 0, 0, 1)), 0)
    holds, words = draws.choice(DIRECTIONS)
    passing = [row for row in heights if holds(numbers[row], limit)]
    if not (failing := [row for row in heights if row not in passing]) or not passing:
        return None
    frame, equality, comparison = draws.choice(WORDINGS)
    than = draws.choice(words)
    conditions = [comparison.format(name=table.header[compared], than=than, value=limit)]
    rows = [list(row) for row in table.rows]
    if others and draws.below(2):
        column = others[0]
        value = rows[draws.choice(passing)][column]
        rows[draws.choice(failing)][column] = value
        passing = [row for row in passing if plain(rows[row][column]) == plain(value)]
        conditions.insert(draws.below(2), equality.format(name=table.header[column], value=value))
    question = frame.format(asked=table.header[asked], conditions=" and ".join(conditions))
    answers = [rows[row][asked] for row in passing]
    selection = Selection("none", asked, tuple(passing))
    return Example(name, Table(table.header, rows), question, answers, selection=selection)
