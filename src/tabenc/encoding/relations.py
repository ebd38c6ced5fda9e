"""The factor B: the relations of a query to a key, for each of which a model learns a scalar."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple

from tabenc.encoding.coordinates import Array
from tabenc.encoding.matching import MATCHING_RELATIONS, PARTS, matching_relation
from tabenc.encoding.paper_relations import RELATIONS, relation


class Relations(NamedTuple):
    number: Callable[[Any, Any], Array]  # of a query and a key, from 0
    size: int  # how many there are
    reads_text: bool = False  # `number` takes `Tokens`, and not mere `Coordinates`
    parts: frozenset[str] = frozenset()  # of BMATCH


def _matching(parts: Iterable[str]) -> Relations:
    chosen = frozenset(parts)
    return Relations(partial(matching_relation, chosen), MATCHING_RELATIONS, True, chosen)


PAPER_RELATIONS = Relations(relation, RELATIONS)  # the only ones that the Triton kernels know
# BMATCH, and BMATCH without each of its parts, as in BNOORDER.
MATCHING = {"BMATCH": _matching(PARTS)} | {
    f"BNO{part.upper()}": _matching(set(PARTS) - {part}) for part in PARTS
}
BIASES: dict[str, Relations | None] = {"B0": None, "B1": PAPER_RELATIONS, **MATCHING}
