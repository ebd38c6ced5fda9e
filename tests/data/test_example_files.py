import gzip
import json
from dataclasses import replace

import pytest
from data_oracle import sqlite_answers
from hypothesis import given
from hypothesis import strategies as st

from tabenc.config.sources import File, Synthetic
from tabenc.core.errors import TabencError
from tabenc.core.table import Example, Table
from tabenc.data.examples import read_examples, referenced_files, write_examples
from tabenc.data.predictions import Prediction, read_predictions
from tabenc.data.prepare import prepare

TABLE = {"header": ["a", "b"], "rows": [["1", "2"], ["3", "4"]]}
GOOD = {"id": "x", "table": TABLE, "question": "q", "answers": ["1"]}


def line(**changes):
    return json.dumps({key: value for key, value in (GOOD | changes).items() if value is not ...})


@given(st.lists(st.text(), min_size=1, max_size=3), st.sampled_from(["e.jsonl", "e.jsonl.gz"]))
def test_any_text_survives_a_file(tmp_path_factory, texts, name):
    path = tmp_path_factory.getbasetemp() / name
    examples = [
        Example("a", Table(texts, [texts]), f"q{texts[0]}", texts, texts),
        Example("b", Table(texts, [texts, texts]), "q", []),
    ]
    write_examples(path, examples)
    assert read_examples(path) == examples


def test_a_file_as_people_save_it(tmp_path):
    text = '{"id": 7, "question": "q", "table": {"header": ["a"], "rows": [[1.50], [null]]}, '
    (tmp_path / "e.jsonl").write_bytes(
        f'\ufeff\r\n{text}"answers": [1.50], "x": 1}}\r\n\r\n'.encode()
    )
    expected = Example("7", Table(["a"], [["1.50"], [""]]), "q", ["1.50"])
    assert read_examples(tmp_path / "e.jsonl") == [replace(expected, metadata={"x": "1"})]


@pytest.mark.parametrize(
    ("second", "message"),
    [
        (line(id="y")[:-1], "not valid JSON"),
        ("[1]", "not a JSON object"),
        ("[" * 100_000, "nested too deeply"),
        (line(), "id 'x'.*line 1"),
        (line(id=None), "id must be text"),
        (line(id="y", answers=...), "no 'answers'"),
        (line(id="y", answers="1"), "answers must be a list"),
        (line(id="y", answers=[None]), "answers must be a list"),
        (line(id="y", canon=[]), "one value for each"),
        (line(id="y", question=" "), "question must be text"),
        (line(id="y", question="\ud83d"), "half of a surrogate pair"),
        (line(id="y", table=[[1]]), "table must be"),
        (line(id="y", table=TABLE | {"rows": [["1"]]}), "row 1 .*1 cell"),
        (line(id="y", table=TABLE | {"rows": []}), "the table is empty"),
        (line(id="y", table="none.csv"), "none.csv: no such table file"),
        (line(id="y", format=2), "reads format 1"),
    ],
    ids=lambda text: text[-30:],
)
def test_a_bad_line_is_named(tmp_path, second, message):
    (tmp_path / "e.jsonl").write_text(f"{line()}\n\n{second}\n")
    with pytest.raises(TabencError, match=f"e.jsonl, line 3: .*{message}"):
        read_examples(tmp_path / "e.jsonl")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("e.jsonl", b"\n", "the file is empty"),
        ("e.jsonl", line().encode("utf-16"), "not UTF-8"),
        ("e.jsonl", gzip.compress(line().encode()), "end its name in .gz"),
        ("e.jsonl.gz", gzip.compress(line().encode())[:-9], "not a whole gzip file"),
    ],
    ids=["empty", "utf-16", "gzipped", "cut"],
)
def test_a_bad_file_is_named(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(TabencError, match=f"{name}: .*{message}"):
        read_examples(tmp_path / name)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (json.dumps([GOOD], indent=2), "indented"),
        (json.dumps(GOOD, indent=2), "indented"),
        (f"[{line()},\n{line()}]", "indented"),
        (json.dumps([GOOD]), "one JSON list"),
        (f"{line()},\n{line()}", "no comma after it"),
        (line() * 2, "more follows the object"),
        (json.dumps({key: {"0": value} for key, value in GOOD.items()}), "as a column does"),
        (json.dumps({"data": [GOOD]}), "this one has data"),
        (repr(GOOD), "as Python prints it"),
        (line()[:-1] + ",}", "remove the comma"),
        (line()[:-4], "cut short"),
        (line(question="a b").replace("a b", "a\nb"), "a line break splits it"),
        ("question,table,answer\n", r"must be named \.csv"),
    ],
    ids=range(13),
)
def test_a_file_that_is_not_json_lines_gets_its_true_cause(tmp_path, text, cause):
    (tmp_path / "e.json").write_text(text)
    with pytest.raises(TabencError, match=f"line 1: .*{cause}"):
        referenced_files(tmp_path / "e.json")  # which a study calls first
        read_examples(tmp_path / "e.json")


def test_table_paths_start_at_the_examples_file(tmp_path):
    (tmp_path / "tables").mkdir()
    (tmp_path / "tables/t.csv").write_text("a;b\n1;2\n3;4\n")
    lines = [line(id=i, table="tables/t.csv" if i % 2 else TABLE) for i in range(4)]
    (tmp_path / "e.jsonl").write_text("\n".join(lines))
    assert [e.table for e in read_examples(tmp_path / "e.jsonl")] == [Table(**TABLE)] * 4
    assert referenced_files(tmp_path / "e.jsonl") == [tmp_path / "tables/t.csv"]
    prepare(File(file=tmp_path / "e.jsonl"), tmp_path / "elsewhere/inline.jsonl")
    assert read_examples(tmp_path / "elsewhere/inline.jsonl") == read_examples(tmp_path / "e.jsonl")


def test_a_failed_write_keeps_the_old_file(tmp_path):
    (tmp_path / "out.jsonl").write_text("old")
    (tmp_path / "e.jsonl").write_text(f"{line()}\nbroken\n")
    with pytest.raises(TabencError, match="line 2"):
        prepare(File(file=tmp_path / "e.jsonl"), tmp_path / "out.jsonl")
    assert (tmp_path / "out.jsonl").read_text() == "old"
    assert len(list(tmp_path.iterdir())) == 2


def test_predictions(tmp_path):
    path = tmp_path / "p.jsonl"
    path.write_text(
        '{"id": 1, "prediction": [2.0, "a"]}\n'
        '{"id": "b", "prediction": [], "input_tokens": 600, "dropped_rows": 2}\n'
    )
    assert read_predictions(path) == {"1": Prediction(["2.0", "a"]), "b": Prediction([], 600, 2)}
    for rest, message in (('"a"', "must be a list"), ('[], "dropped_rows": -1', "whole number")):
        path.write_text(f'{{"id": 1, "prediction": {rest}}}')
        with pytest.raises(TabencError, match=f"line 1: .*{message}"):
            read_predictions(path)


@pytest.fixture
def prepared(tmp_path):
    prepare(Synthetic(synthetic="compositional", n=40), tmp_path / "all.jsonl")

    def run(**settings):
        prepare(File(file=tmp_path / "all.jsonl", **settings), tmp_path / "out.jsonl")
        return read_examples(tmp_path / "out.jsonl")

    return run


def test_a_sample_is_seeded_and_keeps_the_order(prepared, caplog):
    everything, some = prepared(), prepared(n=10)
    assert len(some) == 10 and some == [e for e in everything if e in some] != everything[:10]
    assert some == prepared(n=10) != prepared(n=10, seed=1)
    assert prepared(n=41) == everything and "only 40 examples" in caplog.text


def test_shuffled_rows_get_the_new_answer_of_a_limit(prepared):
    plain, moved = prepared(), prepared(shuffle="rows")
    assert all(e.answers == sqlite_answers(e.table, e.question) for e in moved)
    assert [e.answers for e in plain] != [e.answers for e in moved]


@pytest.mark.parametrize(
    ("axis", "table"),
    [
        ("rows", Table(["a", "b"], [["3", "4"], ["1", "2"]])),
        ("columns", Table(["b", "a"], [["2", "1"], ["4", "3"]])),
    ],
)
def test_a_shuffle_always_moves_something(tmp_path, axis, table):
    (tmp_path / "e.jsonl").write_text("\n".join(line(id=i) for i in range(10)))
    prepare(File(file=tmp_path / "e.jsonl", shuffle=axis), tmp_path / "out.jsonl")
    expected = [Example(str(i), table, "q", ["1"]) for i in range(10)]
    assert read_examples(tmp_path / "out.jsonl") == expected


@pytest.mark.parametrize(
    ("question", "axis", "is_shuffled"),
    [
        ("Who is listed last?", "rows", False),
        ("Who is listed first?", "rows", False),
        ("Which year is listed after 1990?", "rows", False),
        ("Who are the last 2?", "rows", False),
        ("Who came after Ann?", "rows", False),
        ("What is in the leftmost column?", "columns", False),
        ("Who is listed last?", "columns", True),
        ("Who won after 1990?", "rows", True),
        ("When was Ann first elected?", "rows", True),
    ],
)
def test_a_question_about_a_place_keeps_its_table(tmp_path, question, axis, is_shuffled):
    table = Table(["Name", "First elected"], [["Ann", "1990"], ["Bo", "1994"]])
    write_examples(tmp_path / "e.jsonl", [Example("a", table, question, ["Bo"])])
    prepare(File(file=tmp_path / "e.jsonl", shuffle=axis), tmp_path / "out.jsonl")
    (example,) = read_examples(tmp_path / "out.jsonl")
    assert (example.table != table) == is_shuffled


def test_large_tables_are_left_out_before_the_sample_is_drawn(tmp_path):
    given = [Example(str(n), Table(["a", "b"], [["1", "2"]] * n), "q", ["1"]) for n in range(1, 21)]
    write_examples(path := tmp_path / "e.jsonl", given)
    prepare(File(file=path, max_cells=8, n=4), tmp_path / "out.jsonl")
    assert read_examples(tmp_path / "out.jsonl") == given[:4]
    with pytest.raises(TabencError, match="every table has more"):
        prepare(File(file=path, max_cells=1), tmp_path / "out.jsonl")
