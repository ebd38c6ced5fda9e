"""Reading an answer from the free text that a zero-shot model writes."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tabenc.config.zero_shot import FORMATS
from tabenc.core.table import Table
from tabenc.encoding.layouts import LAYOUTS
from tabenc.tokens.free_text import Reply, read_reply

TABLE = Table(
    ["name", "place"],
    [
        ["Smith Jr.", "Paris, Texas"],
        ["The answer is no", "Oslo"],
        ["12", "7"],
        ["AT&T", "Bergen"],
        ["1. FC Köln", "50% [est]"],
    ],
)


def read(text, cut=False):
    return read_reply(Reply(text, cut, "which?", TABLE))


@pytest.mark.parametrize(
    ("text", "values"),
    [
        (" 42\n\nQuestion: and more\nAnswer: 5", ["42"]),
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
        (r"AT\&T | 50\% [est]", ["AT&T", "50% [est]"]),
        ("Paris, Texas, Oslo", ["Paris, Texas", "Oslo"]),
        ("They are:\n1. Oslo\n2. Bergen\n\nSo their number is **2**.", ["2"]),
        ("Let me think.\n\n**Question:** where?\nRow 1 fits.\nAnswer: Oslo", ["Oslo"]),
        ("Answer: <td>Bergen</td>", ["Bergen"]),
        ("Bergen \\\\", ["Bergen"]),
        ("place: Oslo\nplace: Bergen", ["Oslo", "Bergen"]),
        ("name: 12\nplace: 7\n\nSo the answer is 7.", ["7"]),
        ("No. 3", ["No. 3"]),
        ("Sure!\nHe lives in Oslo, as the first row shows.", None),
        ("Answer: Oslo. He was born there.", ["Oslo"]),
        ("Answer: Oslo (row 1)", ["Oslo"]),
        ("1. FC Köln", ["1. FC Köln"]),
        ("New York", ["New York"]),
        ("Here are the values:\n1\n2", ["1", "2"]),
        ("These two fit:\n\n1. Oslo\n2. Bergen\n\nI hope that helps!", ["Oslo", "Bergen"]),
        ("- **Oslo**\n- Bergen", ["Oslo", "Bergen"]),
        ("```\n5", ["5"]),
        ("It must be 21!", None),
        ("The answer is 21!", ["21"]),
        (r"Adding them gives \( \boxed{\text{1,300}} \).", ["1,300"]),
        ("The final answer is $30$.", ["30"]),
        ("I think <answer>Oslo</answer> fits.", ["Oslo"]),
        ('```json\n{"answer": "Oslo"}\n```', ["Oslo"]),
        ("<think>\nAnswer: Bergen? No.\n</think>\n\nOslo", ["Oslo"]),
        ("Bergen is wrong.\n</think>\nOslo", ["Oslo"]),
        ("<think>\nAnswer: Bergen", None),
        ("1. Find the row.\n2. Read its place.\n\nAnswer: Oslo", ["Oslo"]),
        ("Let me see.\nFinal answer:\n- Oslo\n- Bergen", ["Oslo", "Bergen"]),
        ("Answer: Oslo\n\nThe answer is in the second row.", ["Oslo"]),
        ("Oslo\n\nThe answer is in the second row.", ["Oslo"]),
        ("I looked at each row in turn.\n\nOslo", ["Oslo"]),
        ("The places of those two are Oslo and Bergen.", ["Oslo", "Bergen"]),
        ("He lives in **Oslo** these days.", ["Oslo"]),
        ("Yes, Oslo is the larger one.", ["Yes"]),
        ("The table does not say where he lives.", None),
        ("Oslo won the match.", None),
        ("Here are the values:", None),
        (" \n", None),
    ],
)
def test_the_rule_that_reads_free_text(text, values):
    assert read(text) == values


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("Oslo\n\nThat is because the", ["Oslo"]),
        ("Answer: Oslo\nNow, the", ["Oslo"]),
        ("Answer: Oslo | Ber", None),
        ("So the answer is Oslo.\nWait, let me check ag", None),
        ("Let me see.\nThe first place is Oslo.\nThe sec", None),
    ],
)
def test_a_reply_that_was_cut_counts_only_if_it_had_given_its_answer(text, values):
    assert read(text, cut=True) == values


@pytest.mark.parametrize("layout", FORMATS)
@pytest.mark.parametrize("before", ["", "Answer:\n", "Here is what I found:\n\n"])
@pytest.mark.parametrize(
    "part",
    [
        Table(["name", "place"], [["AT&T", "Bergen"]]),
        Table(["name", "place"], [["12", "7"]]),
        Table(["place"], [["Bergen"]]),
    ],
)
def test_a_part_of_the_table_is_read_alike_in_every_format(layout, before, part):
    written = "".join(span[0] for span in LAYOUTS[layout].spans(part))
    assert read(before + written) == part.rows[0]


def test_a_count_is_the_one_number_that_the_question_lacks():
    question = "How many joined in 1990?"
    assert read_reply(Reply("There are 2 who joined in 1990.", False, question, TABLE)) == ["2"]
    assert read_reply(Reply("Of the 5, only 2 joined then.", False, question, TABLE)) is None


PIECES = [*"\n :|,.*$-{}", "Answer", " is ", "Oslo", "1", "\\boxed{", "</think>", "```"]


@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join), st.booleans())
def test_any_text_gives_some_values_or_none(text, cut):
    values = read(text, cut)
    assert values is None or (values and all(value.strip() for value in values))
