"""What a selecting model is told, and training tables that are cut to a few rows."""

import sqlite3
from contextlib import closing
from dataclasses import replace
from itertools import islice
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tabenc.config.run import Model, Recipe
from tabenc.config.sources import File, Synthetic
from tabenc.config.spec import RunSpec
from tabenc.core.errors import TabencError
from tabenc.core.table import Example, Selection, Table
from tabenc.data.examples import read_examples, write_examples
from tabenc.data.prepare import prepare
from tabenc.data.synthetic import TEMPLATES, Generator
from tabenc.selection.operations import answers_of
from tabenc.training.cutting import cut
from tabenc.training.examples import TrainingExamples
from tabenc.training.supervision import check_supervision, supervised


def by_sqlite(table, query):
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute(
            f"CREATE TABLE w ({', '.join(f'{x} INTEGER' for x in table.header)}, line)"
        )
        rows = [[*(cell or None for cell in row), n] for n, row in enumerate(table.rows)]
        database.executemany(f"INSERT INTO w VALUES ({', '.join('?' * len(rows[0]))})", rows)
        return [value for (value,) in database.execute(query)]


def test_a_query_tells_the_rows_that_sqlite_reads():
    source = Synthetic(synthetic="train", values=4, missing=0.1, templates=tuple(TEMPLATES))
    for example in islice(Generator(source), 200):
        _, name, rest = example.question.split(" ", 2)
        column, lines = (
            example.table.header.index(name),
            by_sqlite(example.table, f"SELECT line {rest}"),
        )
        rows = tuple(line for line in lines if example.table.rows[line][column])
        assert supervised(example, "cells").selection == ("none", column, rows)


def test_an_aggregate_is_told_and_anything_else_is_refused():
    table = Table(["a", "b"], [["1", "5"], ["2", "6"], ["1", "7"]])
    example = Example("q7", table, "select AVG( b ) from w where a = 1", ["6.0"])
    assert supervised(example, "cells").selection == ("average", 1, (0, 2))
    for change in ({"answers": ["5"]}, {"question": "SELECT a + b FROM w"}, {"question": "why?"}):
        with pytest.raises(TabencError, match="q7"):
            supervised(replace(example, **change), "cells")


@pytest.mark.parametrize(
    ("supervision", "change", "cause"),
    [
        ("cells", {"selection": Selection("none", 0, (1,))}, "does not give their answer"),
        ("answers", {"answers": ["yes"]}, "no selection of cells gives"),
    ],
)
def test_examples_that_cannot_teach_their_answer_are_named(caplog, supervision, change, cause):
    table, told = Table(["city"], [["Oslo"], ["Bern"]]), Selection("none", 0, (0,))
    good = Example("good", table, "which?", ["Oslo"], selection=told)
    bad = replace(good, id="bad", **change)
    check_supervision([good] * 3, supervision, "train")
    assert not caplog.text
    check_supervision([good, good, bad], supervision, "train")
    assert cause in caplog.text and "'bad'" in caplog.text
    with pytest.raises(TabencError, match=cause):
        check_supervision([bad] * 3, supervision, "train")


AGGREGATES = {"none": "", "count": "COUNT", "sum": "SUM", "minimum": "MIN", "maximum": "MAX"}


@given(
    st.lists(st.tuples(st.integers(0, 3), st.integers(0, 30)), min_size=1, max_size=12),
    st.sampled_from(list(AGGREGATES)),
    st.booleans(),
    st.integers(0, 99),
)
def test_a_table_that_is_cut_has_the_same_answer(rows, operation, is_told, key):
    # No sum of several of these is one of them, which an answer alone could not tell apart.
    table = Table(["a", "b"], [[str(a), str(100 + b)] for a, b in rows])
    query = f"SELECT {AGGREGATES[operation]}(b) FROM w WHERE a = 1"
    selection = Selection(operation, 1, tuple(n for n, (a, _) in enumerate(rows) if a == 1))
    answers = answers_of(selection, table)
    example = Example(
        "", table, "b for an a of 1", answers, None, None, selection if is_told else None
    )
    smaller = cut(example, [2, 3], str(key))
    assert by_sqlite(smaller.table, query) == by_sqlite(table, query)
    remaining = iter(table.rows)
    assert all(row in remaining for row in smaller.table.rows)  # in their order
    if is_told:
        assert answers_of(smaller.selection, smaller.table) == answers
        assert len(smaller.table.rows) <= max(3, len(selection.rows) + 1)


TOWNS = Table(["town", "year"], [[f"town{chr(97 + n)}", str(1990 + n % 9)] for n in range(20)])
TOLD = Example(
    "1", TOWNS, "When was towne founded?", ["1994"], selection=Selection("none", 1, (4,))
)


def test_cutting_keeps_the_rows_that_the_question_quotes():
    example = replace(TOLD, question="Was towne founded before townq?")
    for key in "abcde":
        kept = [town for town, _ in cut(example, [3], key).table.rows]
        assert len(kept) == 3 and {"towne", "townq"} < set(kept)


def test_from_answers_alone_no_batch_depends_on_the_selections(tmp_path):
    def taught(selection, supervision):
        write_examples(path := tmp_path / "train.jsonl", [replace(TOLD, selection=selection)])
        recipe = Recipe(supervision=supervision, cut_to_rows=3)
        given = {"model": Model(answer="select"), "recipe": recipe, "train": path}
        return TrainingExamples(RunSpec(encoding="", seed=0, validation=Path(), **given)).of_step(1)

    other = Selection("none", 1, (13,))
    assert taught(TOLD.selection, "answers") == taught(other, "answers") == taught(None, "answers")
    assert taught(TOLD.selection, "cells") != taught(other, "cells")
    assert {len(one.table.rows) for one in taught(None, "answers")} == {3}


@pytest.mark.parametrize("changes", [{"shuffle": "rows"}, {"shuffle": "columns"}, {"lookups": 20}])
def test_a_selection_follows_its_cells(tmp_path, changes):
    write_examples(tmp_path / "in.jsonl", [TOLD])
    prepare(File(file=tmp_path / "in.jsonl", **changes), tmp_path / "out.jsonl")
    for example in read_examples(tmp_path / "out.jsonl"):
        assert example.table != TOWNS and not example.metadata
        assert answers_of(example.selection, example.table) == example.answers


def test_a_files_selection_is_checked_unless_it_is_the_users_own(tmp_path):
    def read(selection):
        given = (
            '"id": 1, "table": {"header": ["a"], "rows": [[5]]}, "question": "?", "answers": [5]'
        )
        (tmp_path / "a.jsonl").write_text(f'{{{given}, "selection": {selection}}}')
        return read_examples(tmp_path / "a.jsonl")[0]

    assert read('{"operation": "sum", "column": 1, "rows": [1]}').selection == ("sum", 0, (0,))
    assert read('"random"').metadata == {"selection": "random"}
    for operation, column, rows in (("sum", 0, [1]), ("sum", 1, [2]), ("sum", 1, 1), ("x", 1, [])):
        with pytest.raises(TabencError, match="line 1: selection"):
            read(f'{{"operation": "{operation}", "column": {column}, "rows": {rows}}}')
