"""The factor E: the numbers of a token that a model learns an embedding of, beside the segment."""

from collections.abc import Callable
from typing import NamedTuple

from tabenc.encoding.coordinates import Array, Coordinates


class Embedded(NamedTuple):
    number: Callable[[Coordinates], Array]  # of each token, from 0
    vectors: int = 1024  # larger numbers get sums of them


# Each embedding is stored under its name.
EMBEDDINGS: dict[str, dict[str, Embedded]] = {
    "E0": {},
    "E1": {
        "row": Embedded(lambda token: token.row),
        "column": Embedded(lambda token: token.col, 256),
    },
}
