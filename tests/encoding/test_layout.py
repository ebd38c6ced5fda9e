import oracle
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tabenc.config.run import Model
from tabenc.core.errors import TabencError
from tabenc.core.table import Example, Table
from tabenc.encoding.grid import Encoding, grid
from tabenc.inference import show
from tabenc.tokens.answers import from_text, target_ids, to_text
from tabenc.tokens.reader import Reader, by_length
from tabenc.tokens.tokenizer import Tokenizer

WORDS = Tokenizer.load("words")
TRICKY = ["", " ", "row", "col", "|", "||", "</s>", "<s>", "<pad>", "row 1 :", "7", "A b", "a\nb"]
cells = st.sampled_from(TRICKY) | st.text(max_size=3)


@st.composite
def tables(draw):
    width = draw(st.integers(1, 4))
    row = st.lists(cells, min_size=width, max_size=width)
    return Table(draw(row), draw(st.lists(row, min_size=1, max_size=4)))


def pretrained(name):
    try:
        return Tokenizer.load(name)
    except TabencError as error:
        pytest.skip(str(error))


def test_there_are_120_encodings():
    assert len(set(grid())) == 120
    with pytest.raises(TabencError, match="T0-M4-TPE-B0-E0 is impossible"):
        Encoding.parse("T0-M4-TPE-B0-E0")


@pytest.mark.parametrize("name", [e for e in grid() if (e.B, e.E) == ("B1", "E1")], ids=str)
@settings(max_examples=8)
@given(table=tables(), question=cells)
def test_a_model_is_given_what_the_oracle_says(name, table, question):
    shown = show.given(name, Example("", table, question, []), "words")
    tokens = oracle.sequence(name.T, table.header, table.rows, question, WORDS.ids, 0, 2)
    columns = (shown[key] for key in ("input_ids", "role", "row", "col"))
    assert list(zip(*columns, strict=True)) == tokens
    assert shown["segment"] == [token.role != "global" for token in tokens]
    assert shown["position"] == oracle.positions(name.PE, tokens)
    assert shown["allowed"] == [[oracle.allowed(name.M, a, b) for b in tokens] for a in tokens]
    assert shown["relations"] == [[oracle.relation(a, b) for b in tokens] for a in tokens]


@pytest.mark.parametrize("tokenizer", ["words", "facebook/bart-base"])
@pytest.mark.parametrize(
    ("markers", "text"),
    [
        ("T0", "a b 1 2"),
        ("T1", "col : a | b row 1 : 1 | 2"),
        ("T2", "|| col col row | a | b row | 1 | 2"),
    ],
)
def test_the_markers(tokenizer, markers, text):
    reader = Reader(pretrained(tokenizer), Encoding(markers, "M0", "TPE", "B0", "E0"), Model())
    ids = reader.input(Example("x", Table(["A", "b"], [["1", "2"]]), "Who?", [])).tokens[0].tolist()
    assert reader.tokenizer.text(ids) == f" who? {text}"
    assert [reader.tokenizer.token(i) for i in (ids[0], ids[-1])] == ["<s>", "</s>"]


@pytest.mark.parametrize("name", ["words", "facebook/bart-base", "google-t5/t5-small"])
def test_text_never_yields_a_special_token(name):
    tokenizer = pretrained(name)
    for text in ["</s>", "<s>", "<pad>", "a</s>b", "<mask>", "<extra_id_0>"]:
        spelt = [tokenizer.token(i) for i in tokenizer.ids(text)]
        assert len(spelt) > 1
        assert not {"</s>", "<s>", "<pad>", "<mask>", "<extra_id_0>"} & set(spelt)


@given(st.lists(cells | st.sampled_from(['""', '"', "a, b", "a | b", "| |", "f(x)"]), max_size=4))
@settings(max_examples=300)
def test_answers_survive_the_trip_through_target_text(answers):
    stripped = [answer.strip() for answer in answers]
    assert from_text(to_text(answers)) == stripped
    decoded = WORDS.text(target_ids(WORDS, answers))
    assert from_text(decoded) == [answer.lower() for answer in stripped]


@given(table=tables(), markers=st.sampled_from(["T0", "T1", "T2"]), limit=st.integers(8, 60))
@settings(max_examples=200)
def test_shortening_keeps_the_first_whole_rows_that_fit(table, markers, limit):
    def first(count):
        return oracle.sequence(markers, table.header, table.rows[:count], "1 2", WORDS.ids, 0, 2)

    reader = Reader(WORDS, Encoding(markers, "M0", "TPE", "B0", "E0"), Model(max_tokens=limit))
    example = Example("x", table, "1 2", table.rows[-1])
    fitting = [count for count in range(len(table.rows) + 1) if len(first(count)) <= limit]
    if not fitting:
        with pytest.raises(TabencError, match=r"'x': the question .* and the header need"):
            reader.input(example)
        return
    read = reader.input(example)
    assert read.tokens[0].tolist() == [token.id for token in first(fitting[-1])]
    assert read.dropped_rows == len(table.rows) - fitting[-1]
    assert read.full_length == len(first(len(table.rows)))


def test_overflow_can_be_an_error():
    reader = Reader(WORDS, grid()[0], Model(max_tokens=8, overflow="error"))
    with pytest.raises(TabencError, match="has 14 tokens and max_tokens is 8"):
        reader.input(Example("x", Table(["1"], [["2"]] * 10), "3", []))


@given(st.lists(st.integers(1, 50), min_size=1), st.integers(1, 200), st.integers(1, 8))
def test_batches_by_length_hold_each_input_once(lengths, tokens, size):
    groups = by_length([range(length) for length in lengths], tokens, size)
    assert sorted(index for group in groups for index in group) == list(range(len(lengths)))
    for group in groups:
        assert len(group) <= size
        assert len(group) == 1 or len(group) * max(lengths[i] for i in group) <= tokens
