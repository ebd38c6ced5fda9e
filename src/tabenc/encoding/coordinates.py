"""A token's coordinates, from which all that a model is told of the structure derives."""

from collections.abc import Callable
from enum import IntEnum
from typing import Any, NamedTuple, Self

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

    def each(self, change: Callable[[Array], Array]) -> Self:
        """These tokens, with that change made to each of their arrays."""
        return type(self)(*map(change, self))

    def pairs(self) -> tuple[Self, Self]:
        """These tokens as queries and as keys, which broadcast to every pair."""
        return self.each(lambda x: x[..., :, None]), self.each(lambda x: x[..., None, :])


class Tokens(Coordinates):
    """Coordinates, with what the tokens say, for the relations that read the text."""

    word: Array  # equal for tokens that lie in equal words; NaN for one in no word
    number: Array  # the value of that word; NaN if it is no number
    place: Array  # how many global tokens there are up to this one

    @classmethod
    def of(cls, coordinates: Coordinates, word: Array, number: Array) -> "Tokens":
        tokens = cls(*coordinates)
        tokens.word, tokens.number, tokens.place = word, number, coordinates.is_global.cumsum(-1)
        return tokens

    def each(self, change: Callable[[Array], Array]) -> Self:
        changed = super().each(change)
        vars(changed).update((name, change(array)) for name, array in vars(self).items())
        return changed
