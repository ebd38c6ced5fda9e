"""The solved examples of a prompt."""

from itertools import islice

from tabenc.config.sources import Synthetic
from tabenc.core.errors import TabencError
from tabenc.core.table import Example
from tabenc.data.draws import Draws
from tabenc.data.synthetic import Generator


def draw_shots(train: list[Example] | Synthetic, count: int) -> list[Example]:
    """That many training examples, which are the same for every encoding and seed."""
    if isinstance(train, Synthetic):
        return list(islice(Generator(train), count))
    if count > len(train):
        raise TabencError(f"model.prompt.shots is {count}, and data.train has only {len(train)}")
    return [train[index] for index in Draws("shots").sample(range(len(train)), count)]
