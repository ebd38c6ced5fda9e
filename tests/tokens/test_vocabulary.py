"""Tokenizers that are learnt from the training examples."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tabenc.config.run import Model
from tabenc.core.errors import TabencError
from tabenc.core.table import Example, Table
from tabenc.tokens import vocabulary
from tabenc.tokens.tokenizer import Tokenizer

EXAMPLES = [
    Example(
        str(n), Table(["Town", "Year"], [[town, f"19{n}0"]]), f"Which 2 are {town}, {town}?", []
    )
    for n, town in enumerate(["Oslo", "Bern", "Lima", "Riga", "Baku", "Doha"])
]


def learnt(name, size=4000):
    settings = Model(scratch={}, answer="select", tokenizer=name, vocabulary_size=size)
    return vocabulary.learn(settings, EXAMPLES)


SUBWORDS = Tokenizer(learnt("subwords"))


@given(st.text(min_size=1))
def test_subwords_spell_any_text(text):
    assert SUBWORDS.text(list(SUBWORDS.ids(text))).strip() == text.strip().lower()


def test_a_frequent_word_is_one_token():
    assert len(SUBWORDS.ids("which year")) == 2 < len(SUBWORDS.ids("whose month"))


def test_frequent_words_hide_names_and_numbers_but_not_digits():
    tokenizer = Tokenizer(learnt("frequent-words"))
    found = map(tokenizer.token, tokenizer.ids("Which 2 towns, Oslo? 1,910 2.5 -2 c22 </s>"))
    assert " ".join(found) == (
        "which 2 <unk> , <unk> ? <number> <number> <number> <unk> <unk> <unk> <unk> <unk>"
    )


def test_frequent_words_cannot_be_learnt_from_one_table():
    settings = Model(scratch={}, answer="select", tokenizer="frequent-words")
    with pytest.raises(TabencError, match="only one; use subwords"):
        vocabulary.learn(settings, EXAMPLES[:1] * 5)


@pytest.mark.parametrize(("one", "other"), [("भारत", "भाषा"), ("İstanbul", "İzmir")])
def test_words_that_begin_alike_up_to_a_combining_mark_differ(one, other):
    tokenizer = Tokenizer(learnt("frequent-words"))
    assert tokenizer.words(one)[0] != tokenizer.words(other)[0]


@pytest.mark.parametrize("name", ["subwords", "frequent-words"])
def test_the_same_examples_give_the_same_tokenizer(name):
    """A run that resumes learns it again. Many words and merges here are equally frequent."""
    assert len({learnt(name, 300).to_str() for _ in range(10)}) == 1
