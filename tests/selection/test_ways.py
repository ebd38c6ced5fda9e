"""The ways to an answer, against trying every selection, and the operations against SQLite."""

import sqlite3
from collections import Counter
from contextlib import closing
from itertools import chain, combinations, product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tabenc.core.table import OPERATIONS, Example, Selection, Table
from tabenc.scoring.metrics import multiset, wtq
from tabenc.scoring.reachable import reachable
from tabenc.selection.operations import answers_of
from tabenc.selection.ways import ways_to

CELLS = st.sampled_from(["", "1", "2", "2", "3", "10", "-4", "2.5", "Oslo", "oslo", "Bern"])
TABLES = st.lists(st.lists(CELLS, min_size=2, max_size=2), min_size=1, max_size=5).map(
    lambda rows: Table(["a", "b"], rows)
)


def subsets(rows, least=0, most=99):
    return chain.from_iterable(combinations(rows, n) for n in range(least, most + 1))


def every_selection(table):
    for operation, column in product(OPERATIONS, range(len(table.header))):
        filled = [row for row, cells in enumerate(table.rows) if cells[column]]
        yield from (Selection(operation, column, rows) for rows in subsets(filled, 0, len(filled)))


def selections_of(way):
    for picks in product(*(subsets(*choice) for choice in way.choices)):
        yield Selection(way.operation, way.column, tuple(sorted(chain(*picks))))


def gives(selection, table, answers):
    return multiset(Example("", table, "", answers), answers_of(selection, table))


@given(TABLES, st.data())
def test_every_way_gives_the_answer_and_a_selected_answer_has_a_way(table, data):
    answers = answers_of(data.draw(st.sampled_from(list(every_selection(table)))), table)
    found = [one for way in ways_to(answers, table) for one in selections_of(way)]
    assert found and all(gives(one, table, answers) for one in found)

    def must_be_found(one):
        """Not a sum or an average, nor a comparison with cells that take no part in it."""
        cells = [table.rows[row][one.column] for row in one.rows]
        of_numbers = one.operation in ("minimum", "maximum") and not any(map(str.isalpha, cells))
        return cells and (one.operation in ("none", "count") or of_numbers)

    expected = {x for x in every_selection(table) if must_be_found(x) and gives(x, table, answers)}
    assert expected <= set(found)


@given(st.lists(st.integers(-999, 99_999), min_size=1, max_size=9))
def test_the_operations_are_sqlites(numbers):
    table, rows = Table(["n"], [[f"{number:,}"] for number in numbers]), range(len(numbers))
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute("CREATE TABLE w (n)")
        database.executemany("INSERT INTO w VALUES (?)", [(number,) for number in numbers])
        query = "SELECT COUNT(n), SUM(n), AVG(n), MIN(n), MAX(n) FROM w"
        expected = database.execute(query).fetchone()
    found = [answers_of(Selection(name, 0, tuple(rows)), table) for name in OPERATIONS[1:]]
    assert [float(one.replace(",", "")) for (one,) in found] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("operation", "cells", "answer"),
    [
        ("sum", ["$1,200 (est.)", "−200", "n/a"], "1000"),
        ("sum", ["0.1", "0.2"], "0.3"),
        ("maximum", ["9 km", "10 km"], "10 km"),
        ("average", ["Oslo"], "none"),
        ("count", [], "0"),
        ("sum", ["9" * 5000], "1" + "0" * 5000),
    ],
    ids=lambda value: str(value)[:20],
)
def test_cells_as_people_write_them(operation, cells, answer):
    table = Table(["n"], [[cell] for cell in cells])
    assert answers_of(Selection(operation, 0, tuple(range(len(cells)))), table) == [answer]


def test_a_sum_over_a_whole_long_column_is_found():
    table = Table(["n"], [[str(1000 + n)] for n in range(300)])
    (way,) = ways_to([str(sum(range(1000, 1300)))], table)
    assert Counter(way.smallest().rows) == Counter(range(300))


def test_reachable_counts_what_no_selection_gives_under_that_metric():
    table = Table(["city", "n"], [["Oslo (NO)", "70"], ["Bern", "30"], ["", "11"]])
    answers = [["bern"], ["100"], ["2"], [], ["Oslo"], ["yes"], ["Bern", "30"], ["Bern", "Bern"]]
    examples = [Example("", table, "?", one) for one in answers]
    assert reachable(examples, multiset) == 100 * 4 / 8
    assert reachable(examples[4:6], wtq) == 50  # which drops a note in brackets


def test_an_answers_canonical_form_may_be_what_a_selection_gives():
    example = Example("", Table(["name"], [["a"], ["b"]]), "how long?", ["2 years"], canon=["2.0"])
    assert (reachable([example], wtq), reachable([example], multiset)) == (100, 0)
