"""Where a model that does not chat is stopped."""

import pytest

from tabenc.config.prompt import Prompt
from tabenc.tokens.prompt_text import start_of_an_example


@pytest.mark.parametrize(
    ("text", "stop"),
    [
        (None, "\nQuestion:"),
        ("Table:\n{table}\nQ: {question}\nA:", "\nTable:"),
        ("{table}\nQ: {question}\nA:", "\nQ:"),
        ("{table}\n{question}\nA:", ""),
    ],
)
def test_a_model_is_stopped_where_it_begins_an_example_of_its_own(text, stop):
    assert start_of_an_example(Prompt(text=text)) == stop
