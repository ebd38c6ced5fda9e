"""Read a model's stored replies again, by today's rule or by the user's."""

from tabenc.core.table import Example
from tabenc.data.predictions import Prediction
from tabenc.tokens.free_text import Reading, Reply


def read_again(example: Example, given: Prediction, reading: Reading) -> Prediction:
    """The prediction, with what that rule reads from its text. One without text stays as it is."""
    if given.text is None:
        return given
    values = reading(Reply(given.text, given.cut, example.question, example.table))
    return given._replace(prediction=values or [], unread=values is None)
