"""Made-up look-ups and comparisons, held to SQLite's answers to what their questions say."""

import random
import re
import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest

from tabenc.analysis.roles import role
from tabenc.config.data import Data
from tabenc.config.sources import Dataset, File
from tabenc.core.errors import TabencError
from tabenc.core.table import Example, Table
from tabenc.data.comparisons import generate_comparisons
from tabenc.data.examples import read_examples, write_examples
from tabenc.data.lookups import generate_lookups
from tabenc.data.prepare import prepare
from tabenc.report.terms import source_in_words
from tabenc.selection.operations import answers_of


def examples(seed):
    """Columns are named n0, n1…, and share the few values v0, v1…, in either letter case."""
    draws, values = random.Random(seed), ["", "v0", "V0", "v1", "v2", "v3", "v4", "v5"]
    for number in range(20):
        width = draws.randint(2, 9)
        rows = [draws.choices(values, k=width) for _ in range(draws.randint(1, 9))]
        yield Example(str(number), Table([f"n{i}" for i in range(width)], rows), "why?", ["no"])


def sqlite_answers(example):
    names, values = (re.findall(x, example.question) for x in (r"n\d", r"[vV]\d"))
    asked = names.pop(-1 if example.question.startswith(("When", "For")) else 0)
    header, rows = example.table.header, example.table.rows
    if not names:  # each value must then lie in one column
        for value in values:
            [column] = {i for row in rows for i, x in enumerate(row) if x.lower() == value.lower()}
            names.append(header[column])
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute(f"CREATE TABLE w ({', '.join(f'{x} COLLATE NOCASE' for x in header)})")
        database.executemany(f"INSERT INTO w VALUES ({', '.join('?' * len(header))})", rows)
        conditions = " AND ".join(f"{name} = ?" for name in names)
        return [x for (x,) in database.execute(f"SELECT {asked} FROM w WHERE {conditions}", values)]


@pytest.mark.parametrize("seed", range(3))
def test_answers_are_sqlites(seed):
    found = list(generate_lookups(examples(seed), 300, seed))
    assert [one.answers for one in found] == list(map(sqlite_answers, found))
    assert all(one.answers and all(one.answers) for one in found)
    assert any(len(one.answers) > 1 for one in found)
    assert any(" and " in one.question for one in found)


def test_a_source_gives_that_many_from_its_sample_alone(tmp_path):
    given = [Example(x, Table(["a", "{b}"], [[x, "{0}"]]), "why?", ["no"]) for x in "xyz"]
    write_examples(tmp_path / "own.jsonl", given)
    for name in "first", "again":
        prepare(File(file=tmp_path / "own.jsonl", n=1, lookups=30), tmp_path / f"{name}.jsonl")
    found = read_examples(tmp_path / "first.jsonl")
    assert found == read_examples(tmp_path / "again.jsonl")
    assert len({one.id for one in found}) == 30
    assert len({frozenset(one.table.rows[0]) for one in found}) == 1


@pytest.mark.parametrize(
    "table",
    [Table(["a"], [["1"]]), Table(["a", "A"], [["1", "2"]]), Table(["a", "b"], [["1", " "]])],
)
def test_tables_that_give_no_question_are_refused(table):
    with pytest.raises(TabencError, match="two columns with different names"):
        list(generate_lookups([Example("1", table, "why?", ["no"])], 1, 0))


def test_they_never_stand_for_the_data_set_in_a_claim():
    assert role("test", Dataset(dataset="wikisql", split="test")) == "wikisql"
    assert role("test", Dataset(dataset="wikisql", split="test", lookups=10)) is None


def test_one_usable_table_among_many_is_enough():
    tables = [Table(["a", "b"], [["1", "2"]]), *(Table(["a"], [[str(i)]]) for i in range(300))]
    assert (
        len(list(generate_lookups([Example("1", x, "why?", ["no"]) for x in tables], 100, 0)))
        == 100
    )


def test_a_report_says_that_they_are_made_up():
    source = Dataset(dataset="wikisql", split="train", lookups=1200)
    assert source_in_words(source, n=1200).startswith("1,200 made-up")


def with_numbers(seed):
    draws = random.Random(seed)
    for example in examples(seed):
        rows = [[*row, str(draws.randint(0, 12))] for row in example.table.rows]
        yield replace(example, table=Table([*example.table.header, "n9"], rows))


def as_sql(question):
    """The query that a question words, and its comparison."""
    less = re.search("less|smaller|lower|fewer|under|below|before", question)
    comparison = f"n9 {'<' if less else '>'} " + re.search(r"\b\d+", question)[0]
    asked, *named = re.findall(r"n[0-8]", question)
    values = re.findall(r"[vV]\d", question)
    equalities = [f"{name} = '{value}'" for name, value in zip(named, values, strict=True)]
    return f"SELECT {asked} FROM w WHERE {' AND '.join([comparison, *equalities])}", comparison


@pytest.mark.parametrize("seed", range(3))
def test_comparisons_have_sqlites_answers_and_need_their_comparison(seed):
    found = list(generate_comparisons(with_numbers(seed), 200, seed))
    for one in found:
        header, (query, comparison) = one.table.header, as_sql(one.question)
        columns = [f"{x} {'INTEGER' if x == 'n9' else 'COLLATE NOCASE'}" for x in header]
        with closing(sqlite3.connect(":memory:")) as database:
            database.execute(f"CREATE TABLE w ({', '.join(columns)})")
            places = ", ".join("?" * len(header))
            database.executemany(f"INSERT INTO w VALUES ({places})", one.table.rows)
            assert one.answers == [x for (x,) in database.execute(query)] != []
            ignoring = database.execute(query.replace(comparison, "1")).fetchall()
        assert len(ignoring) > len(one.answers)
        assert answers_of(one.selection, one.table) == one.answers
    assert 20 < sum(" and " in one.question for one in found) < 180
    assert 60 < sum("<" in as_sql(one.question)[1] for one in found) < 140


def test_comparisons_join_the_training_questions_and_no_others(tmp_path):
    write_examples(tmp_path / "own.jsonl", own := list(with_numbers(0)))
    prepare(source := File(file=tmp_path / "own.jsonl", comparisons=7), tmp_path / "out.jsonl")
    found = read_examples(tmp_path / "out.jsonl")
    assert found[:20] == own and len(found) == 27
    assert "and 7 made-up questions" in source_in_words(source)
    with pytest.raises(TabencError, match="only train may have them"):
        Data.check({"test": {"own": source}}, "")
    with pytest.raises(TabencError, match="whole numbers"):
        list(generate_comparisons(examples(0), 1, 0))
