"""Asking a saved model from Python, with `tabenc.load`."""

import shutil

import pandas as pd
import pytest
import tiny
from memorised import ANSWERS, TABLE, train_in

import tabenc as library
from tabenc.core.files import read_json, write_json


@pytest.fixture(scope="module")
def folder(tmp_path_factory, cli):
    return train_in(tmp_path_factory.mktemp("memorised"), cli)


def test_a_dataframe_and_one_question_or_many(folder):
    frame = pd.DataFrame(TABLE["rows"], columns=TABLE["header"], index=[9, 4])
    model = library.load(folder / "moved", device="cpu")
    assert model.ask(frame, "select c1") == ["007", "12"]
    assert model.ask(frame, list(ANSWERS)) == list(ANSWERS.values())


def test_sparse_attention_gives_the_same_answers(folder):
    model = library.load(folder / "moved", attention="sparse")
    assert model.ask(TABLE, list(ANSWERS)) == list(ANSWERS.values())
    with pytest.raises(library.TabencError, match=r"'dense' or 'sparse' \(found 'quick'"):
        library.load(folder / "moved", attention="quick")


def test_an_answer_that_is_cut_says_so(folder, tmp_path, caplog):
    brief = shutil.copytree(folder / "moved", tmp_path / "brief")
    described = read_json(brief / "config.json")
    described["settings"]["max_answer_tokens"] = 4
    write_json(brief / "config.json", described)
    assert library.load(brief).ask(TABLE, ["1", "select c0"], beams=1) == [["12"], ["Ab"]]
    assert "1 of 2 answers" in caplog.text and "4 tokens" in caplog.text


def test_a_long_table_is_refused_unless_rows_may_be_dropped(folder, caplog):
    long = TABLE | {"rows": TABLE["rows"] * 50}
    with pytest.raises(library.TabencError, match="max_tokens is 64"):
        library.load(folder / "moved").ask(long, "1")
    dropping = library.load(folder / "moved", overflow="drop_rows")
    dropping.ask(long, "1")
    assert "100 rows" in caplog.text
    with pytest.raises(library.TabencError, match=r"the question \(99 tokens\)"):
        dropping.ask(TABLE, "1 " * 99)
    caplog.clear()
    library.load(folder / "moved", max_tokens=2000).ask(long, "1")
    assert not caplog.records


def test_an_answer_from_no_cell_says_so(caplog):
    model = library.load(tiny.ROOT / "results/reference/wikisql/model")
    table = {"header": ["Name", "Team"], "rows": [["Ann", "Red"], ["Bo", "Blue"]]}
    assert model.ask(table, "Which team is Ann in?") == ["Red"] and not caplog.records
    model._model.cell_head.bias.data.fill_(-100)  # now no cell is likely
    assert model.ask(table, "How many names have a team of Red?") == ["0"]
    assert "selected no cell" in caplog.text
