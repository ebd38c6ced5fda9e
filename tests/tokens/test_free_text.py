"""Reading an answer from the free text that a zero-shot model writes."""

import pytest

from tabenc.core.table import Table
from tabenc.tokens.free_text import read_free_text


@pytest.mark.parametrize(
    ("text", "values"),
    [
        (" 42\n\nQuestion: and more", ["42"]),
        ("\n\n**Oslo**.", ["Oslo"]),
        ("The answer is: 3 | 4.", ["3", "4"]),
        ("**Answer:** `7`, `8`", ["7", "8"]),
        ("| 3 | 4 |", ["3", "4"]),
        ("1,411,414", ["1,411,414"]),
        ("paris, texas.", ["paris, texas"]),
        ("Smith Jr.", ["Smith Jr."]),
        ("Smith Jr. | Paris, Texas", ["Smith Jr.", "Paris, Texas"]),
        ("the answer is no", ["the answer is no"]),
        ('["12", "7"]', ["12", "7"]),
        ("12,7", ["12", "7"]),
        ("at&amp;t | &lt;", ["AT&T", "&lt;"]),
        ("Here are the values:\n1\n2", None),
        ("```\n5", None),
        (" \n", None),
    ],
)
def test_the_rule_that_reads_free_text(text, values):
    table = Table(["name", "place"], [["Smith Jr.", "Paris, Texas"], ["The answer is no", ""]])
    table.rows.extend([["12", "7"], ["AT&T", ""]])
    assert read_free_text(text, table, "THTML") == values
