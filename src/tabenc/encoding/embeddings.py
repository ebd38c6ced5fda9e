"""The factor E: which indices of a token, such as its row and column, get learned embeddings."""

from collections.abc import Callable
from typing import NamedTuple

from tabenc.encoding.coordinates import Array, Coordinates


class Embedded(NamedTuple):
    number: Callable[[Coordinates], Array]  # gives each token's index, counted from 0
    # The size of the embedding table; a larger index combines two of its vectors.
    vectors: int = 1024


# Each embedding is stored under its name.
EMBEDDINGS: dict[str, dict[str, Embedded]] = {
    "E0": {},
    "E1": {
        "row": Embedded(lambda token: token.row),
        "column": Embedded(lambda token: token.col, 256),
    },
}
