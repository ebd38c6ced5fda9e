"""How many of a test set's answers a model that selects cells could give at all."""

from collections.abc import Sequence
from itertools import chain

from tabenc.core.table import Example
from tabenc.scoring.metrics import Metric, loose_value_of
from tabenc.selection.operations import answers_of, plain_value
from tabenc.selection.ways import ways_to


def reachable(examples: Sequence[Example], metric: Metric) -> float:
    """The percentage of the examples that some selection answers in full, under that metric."""
    return 100 * sum(_is_reachable(example, metric) for example in examples) / len(examples)


def _is_reachable(example: Example, metric: Metric) -> bool:
    table, told = example.table, example.selection
    if told:  # an empty cell has no token to be selected by
        told = told._replace(rows=tuple(x for x in told.rows if table.rows[x][told.column].strip()))
    spellings = example.answers, example.canon or example.answers, [*dict.fromkeys(example.answers)]
    ways = (
        way
        for answers in dict.fromkeys(map(tuple, spellings))
        for value_of in (plain_value, loose_value_of)
        for way in ways_to(answers, table, value_of)
    )
    selections = chain([told] if told else [], (way.smallest() for way in ways))
    return any(metric(example, answers_of(one, table)) == 1 for one in selections)
