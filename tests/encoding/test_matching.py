"""BMATCH against docs/encodings.md in a plain loop, and its words under several tokenizers."""

import math
from collections import Counter
from dataclasses import replace

import decoders
import numpy as np
import oracle
import pytest
import torch
from hypothesis import example as explicitly
from hypothesis import given
from hypothesis import strategies as st

from tabenc.attention.choose import attention_for
from tabenc.attention.cpu import matching
from tabenc.attention.dense import DenseAttention
from tabenc.config.grid import Grid
from tabenc.config.run import Model
from tabenc.core.table import Example, Table
from tabenc.encoding.grid import Encoding
from tabenc.encoding.matching import PARTS
from tabenc.encoding.relations import MATCHING
from tabenc.models.model import coordinates_of
from tabenc.tokens import vocabulary
from tabenc.tokens.reader import Reader
from tabenc.tokens.tokenizer import Tokenizer

WORDS = Tokenizer.load("words")
TEXTS = st.lists(st.sampled_from(["1", "2", "30", "c1", "C1", "row"]), max_size=2).map(" ".join)
TALL = Example("", Table(["c1"], [["1 2"]] * 11), "1", [])  # over eight tokens of earlier rows


@st.composite
def examples(draw):
    width = draw(st.integers(1, 3))
    header, *rows = draw(
        st.lists(st.lists(TEXTS, min_size=width, max_size=width), min_size=2, max_size=5)
    )
    question = " ".join(draw(st.lists(TEXTS, min_size=1, max_size=5))).split()
    return Example("", Table(header, rows), " ".join(question or ["select"]), [])


def by_the_manual(markers, example, parts):
    """The tokens, and each pair's relation. Here a word is one token."""
    table = example.table
    tokens = oracle.sequence(
        markers, table.header, table.rows, example.question, WORDS.ids, WORDS.start, WORDS.eos
    )
    words = [WORDS.text([x.id]).strip() if x.role in ("text", "global") else "" for x in tokens]
    question = [i for i, token in enumerate(tokens) if token.role == "global"]

    def relation(i, j):
        a, b = tokens[i], tokens[j]
        number = oracle.relation(a, b)
        if "order" in parts and number == 2 and b.row < a.row:
            number = 13
        if "offsets" in parts and number == 12 and i != j:
            distance = max(-4, min(4, question.index(j) - question.index(i)))
            number = 14 + [-4, -3, -2, -1, 1, 2, 3, 4].index(distance)
        if words[i] and words[i] == words[j]:
            return number + 22 * ("words" in parts)
        across = (i in question) != (j in question)
        if "numbers" in parts and across and words[i].isdigit() and words[j].isdigit():
            return number + (44 if int(words[i]) < int(words[j]) else 66)
        return number

    return tokens, [[relation(i, j) for j in range(len(tokens))] for i in range(len(tokens))]


def parts_of(level):
    return {part for part in PARTS if level != f"BNO{part.upper()}"}


@given(examples(), st.sampled_from(["T0", "T1", "T2"]), st.sampled_from(list(MATCHING)))
def test_the_relations_are_the_manuals(example, markers, level):
    encoding = Encoding(markers, "M0", "CPE", level, "E0")
    coordinates = Reader(WORDS, encoding, Model()).input(example).coordinates
    expected = by_the_manual(markers, example, parts_of(level))[1]
    for arrays in (coordinates, coordinates.each(torch.tensor)):
        assert encoding.relations.number(*arrays.pairs()).tolist() == expected


def offsets_by_the_manual(encoding, example, bias, causal):
    tokens, relations = by_the_manual(encoding.T, example, parts_of(encoding.B))
    added = torch.full((len(tokens),) * 2, -torch.inf, dtype=torch.float64)
    for i, a in enumerate(tokens):
        seen = [j for j, b in enumerate(tokens) if oracle.allowed(encoding.M, a, b)]
        seen = [j for j in seen if j <= i or not causal]
        counts = Counter(relations[i][j] for j in seen)
        for j in seen:
            in_full = 8 if relations[i][j] in (13, 35) else 1
            share = min(1, in_full / counts[relations[i][j]])
            added[i, j] = 0 if encoding.B == "BNOBALANCE" else math.log(share)
    return added + bias[:, torch.tensor(relations)]


@given(
    st.lists(examples(), min_size=1, max_size=3),
    st.sampled_from([f"T2-M{n}" for n in range(7)] + ["T0-M1", "T0-M3", "T1-M2"]),
    st.sampled_from(["BMATCH", "BMATCH", "BNOBALANCE", "BNOORDER"]),
    st.booleans(),
    st.sampled_from([1, 2]),
    st.sampled_from([0, matching.MOST_KEPT]),
)
@explicitly([TALL], "T0-M1", "BMATCH", False, 2, 0)
def test_dense_and_sparse_attention_are_the_manuals_in_float64(
    batch, layout, level, causal, bias_heads, most_kept
):
    encoding = Encoding.parse(f"{layout}-CPE-{level}-E0")
    reader = Reader(WORDS, encoding, Model())
    inputs = list(map(reader.input, batch))
    coordinates = coordinates_of(torch.from_numpy(reader.pad(inputs)))
    torch.manual_seed(0)
    shapes = [(len(batch), 2, coordinates.role.shape[1], 4)] * 3 + [(bias_heads, 88)]
    tensors = [torch.randn(shape, dtype=torch.float64, requires_grad=True) for shape in shapes]
    query, key, value, bias = tensors

    def with_gradients(outputs):
        joined = torch.cat(
            [out[:, : len(one)] for out, one in zip(outputs, inputs, strict=True)], 1
        )
        return joined, *torch.autograd.grad(joined.sin().sum(), tensors)

    def plain(number):
        q, k, v = (x[number, :, : len(inputs[number])] for x in (query, key, value))
        offsets = offsets_by_the_manual(encoding, batch[number], bias, causal)
        return (q @ k.mT / 2 + offsets).softmax(-1) @ v

    expected = with_gradients(map(plain, range(len(batch))))
    for kernel, kind in (("dense", DenseAttention), ("sparse", matching.MatchingAttention)):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(matching, "MOST_KEPT", most_kept)
            work = coordinates, encoding.M, True, 2, kernel, False, causal, encoding.relations
            attention = attention_for(*work)
        assert type(attention) is kind
        found = with_gradients(attention(query, key, value, bias, 0.0, 0.5))
        torch.testing.assert_close(found, expected, atol=1e-12, rtol=0)


REAL = Example(
    "",
    Table(
        ["City", "People", "Years"],
        [["Tromsø", "77,544", "2005-06"], ["TROMSØYA", "-3.50", "c6"], ['"Bern", CH', "6", ""]],
    ),
    "Is tromsø over 77544, -3.5 or bern's 6?",
    [],
)


def cells_related(reader, comparison):
    """The cells with a token to which some token of the question compares in that way."""
    tokens = reader.input(REAL).coordinates
    relations = reader.encoding.relations.number(*tokens.pairs())
    found = (relations[tokens.is_global] // 22 == comparison).any(axis=0) & (tokens.row > 0)
    return set(zip(tokens.row[found].tolist(), tokens.col[found].tolist(), strict=True))


def readers(llama):
    def of(markers, learnt=None, **settings):
        encoding = Encoding.parse(f"{markers}-M0-TPE-BMATCH-E0")
        return Reader.load(encoding, Model(**settings), learnt=learnt)

    yield from (of(markers, scratch={}) for markers in ("T0", "T2"))
    yield of("T1", scratch={}, lowercase=False)
    for name in ("subwords", "frequent-words"):
        settings = {"scratch": {}, "tokenizer": name, "answer": "select"}
        yield of("T0", vocabulary.learn(Model(**settings), decoders.EXAMPLES), **settings)
    for markers in ("T0", "TCSV", "TMD", "TJSON", "THTML"):
        yield of(markers, backbone=str(llama), prompt="{question}\n{table}\n=", max_tokens=999)


def test_words_and_numbers_are_those_of_the_text_under_any_tokenizer_and_format(llama):
    for reader in readers(llama):
        assert cells_related(reader, 1) == {(1, 1), (1, 2), (2, 2), (3, 1), (3, 2), (1, 3)}
        assert cells_related(reader, 2) == {(1, 2), (1, 3), (3, 2)}
        assert cells_related(reader, 3) == {(1, 3), (2, 2), (3, 2)}


def test_no_input_depends_on_the_answer(llama):
    for reader in readers(llama):
        other = replace(REAL, answers=["Tromsø", "6"])
        assert np.array_equal(reader.input(REAL).tokens, reader.input(other).tokens)


def test_it_joins_a_grid_only_by_name():
    assert len(Grid().select()) == 120
    assert len(Grid(B=["b1", "bmatch"]).select()) == 120
