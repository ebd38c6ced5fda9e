"""The relations of BMATCH: those of B1, made finer by what the tokens say and by their order.

A relation's number is that of how the two tokens stand, plus `STANDINGS` times that of how their
texts compare.
"""

import numpy as np

from tabenc.encoding.coordinates import Array, Tokens
from tabenc.encoding.paper_relations import IN_COLUMN, IN_QUESTION, RELATIONS, relation

PARTS = ("words", "numbers", "order", "offsets", "balance")
FARTHEST = 4  # within the question, longer distances count as this one
EARLIER = RELATIONS  # the key is in an earlier row of the query's column
MOST_EARLIER = 8  # so many such keys can be counted, as LIMIT needs
FIRST_OFFSET = EARLIER + 1  # then come the distances -4 to -1, and 1 to 4
STANDINGS = FIRST_OFFSET + 2 * FARTHEST
UNLIKE, EQUAL, LESS, GREATER = COMPARISONS = range(4)  # the query's text, beside the key's
MATCHING_RELATIONS = STANDINGS * len(COMPARISONS)


def matching_relation(parts: frozenset[str], a: Tokens, b: Tokens) -> Array:
    """The relation of query `a` to key `b`, under those of BMATCH's parts."""
    number = relation(a, b)
    if "order" in parts:
        number = number + _times((number == IN_COLUMN) & (b.row < a.row), EARLIER - IN_COLUMN)
    if "offsets" in parts:
        distance = (b.place - a.place).clip(-FARTHEST, FARTHEST)
        offset = FIRST_OFFSET + FARTHEST + distance - (distance > 0) * 1
        number = number + ((number == IN_QUESTION) & (distance != 0)) * (offset - IN_QUESTION)
    if "words" in parts:
        number = number + _times(a.word == b.word, EQUAL * STANDINGS)
    if "numbers" in parts:
        across = a.is_global != b.is_global
        number = number + _times(across & (a.number < b.number), LESS * STANDINGS)
        number = number + _times(across & (a.number > b.number), GREATER * STANDINGS)
    return number


def _times(holds: Array, number: int) -> Array:
    return holds * np.uint8(number)  # NumPy sums bytes several times faster than whole numbers


def most_counted(relations: Array) -> Array:
    """How many keys of each relation count in full. Under balance, any more share their weight."""
    return 1 + (relations % STANDINGS == EARLIER) * (MOST_EARLIER - 1)
