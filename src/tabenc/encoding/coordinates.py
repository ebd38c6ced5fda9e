"""A token's coordinates, the only structure that a model is given."""

from enum import IntEnum
from typing import Any, NamedTuple

# A NumPy array or a torch tensor. Code that takes either uses operators alone, so that a model and
# a picture share one definition and only the model imports torch.
Array = Any


class Role(IntEnum):
    PADDING = 0
    GLOBAL = 1  # every token outside the table, such as the question's
    TEXT = 2
    TABLE = 3
    ROW = 4
    COLUMN = 5
    CELL = 6


Span = tuple[str, Role, int, int]  # some text of a written table, with its role, row and column


class Coordinates(NamedTuple):
    """Integer arrays of one shape, tokens last. The header is row 0; columns count from 1."""

    role: Array
    row: Array
    col: Array

    @property
    def is_token(self) -> Array:
        return self.role != Role.PADDING.value

    @property
    def is_global(self) -> Array:
        return self.role == Role.GLOBAL.value

    @property
    def in_table(self) -> Array:
        """Whether each token belongs to the table. This is also its segment id."""
        return self.role > Role.GLOBAL.value

    def has(self, role: Role) -> Array:
        return self.role == role.value

    def pairs(self) -> tuple["Coordinates", "Coordinates"]:
        """These tokens as queries and as keys, which broadcast to every pair."""
        queries = Coordinates(*(array[..., :, None] for array in self))
        keys = Coordinates(*(array[..., None, :] for array in self))
        return queries, keys
