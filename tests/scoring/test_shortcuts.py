"""Shortcuts: simple rules that answer a question without doing the task."""

import sqlite3

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from simulated_study import score, simulate, synthetic, write_predictions

from tabenc.config.study import Study
from tabenc.core.table import Example, Table
from tabenc.data.datasets.convert import DATASETS
from tabenc.data.examples import read_examples, write_examples
from tabenc.scoring.improving import still_improving
from tabenc.scoring.metrics import multiset
from tabenc.scoring.shortcuts import Shortcuts, guess_column, ignore_where, rules_for, word_overlap

NUMBERS = Table(["C0", "C1"], [["1", "7"], ["2", ""], ["3", "9"], ["4", "8"]])
CITIES = Table(
    ["City", "Home team", "Year founded"],
    [["York", "Lions", "1901"], ["New York", "Bears", "1950"], ["Rome", "Wolves", "1950"]],
)


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("SELECT C1 FROM w", ["7", "9", "8"]),
        ("select c0 from w limit 2;", ["1", "2"]),
        ("SELECT C0 FROM w WHERE C1 = 9 AND C0 != 3", ["1", "2", "3", "4"]),
        ("SELECT C0 FROM w WHERE C0 IN (4, 3, 4)", ["4", "3"]),
        ("SELECT C0 FROM w WHERE C0 = (SELECT C0 FROM w WHERE C0 = 4)", ["4"]),
        ("SELECT C0 FROM w WHERE C1 = 8 OR C0 = 3", ["1", "2"]),
        ("SELECT C0 FROM w WHERE C1 IN (7, 8, 9) LIMIT 2", ["1", "2"]),
        ("SELECT COUNT(*) FROM w", None),
        ("SELECT C5 FROM w", None),
        ("which is first?", None),
    ],
)
def test_ignoring_where(query, expected):
    assert ignore_where(NUMBERS, query) == expected


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("SELECT C2 FROM w WHERE C0 = 1", ["2"]),
        ("SELECT C2 FROM w WHERE C1 = 5", ["4"]),
        ("SELECT C1 FROM w WHERE C1 = 5 OR C0 = 1", ["3", "6"]),
        ("SELECT C1 FROM w LIMIT 1", ["2"]),
        ("SELECT C0 FROM w WHERE C2 IN (3, 6) LIMIT 1", ["1"]),
        ("SELECT C2 FROM w WHERE C0 = 7", []),  # the guessed cell is empty
        ("SELECT C2 FROM w WHERE C0 = 99", []),
        ("SELECT C2 FROM w WHERE C2 = 6", ["6"]),
        ("SELECT C2 FROM w WHERE C0 != 1", ["5"]),
        ("SELECT C2 FROM w WHERE C9 = 1", None),
        ("which is first?", None),
    ],
)
def test_guessing_the_column(query, expected):
    table = Table(["C0", "C1", "C2"], [["1", "2", "3"], ["4", "5", "6"], ["7", "", "5"]])
    assert guess_column(table, query) == expected


CELLS = st.lists(st.integers(0, 3), min_size=8, max_size=8)


@given(CELLS, st.sampled_from("ab"), st.sampled_from("ab"), st.integers(0, 3))
def test_of_two_columns_the_guess_is_sqlites_answer(cells, one, other, row):
    rows = np.reshape(cells, (4, 2)).tolist()
    query = f"SELECT {one} FROM w WHERE {other} = {rows[row]['ab'.index(other)]}"
    database = sqlite3.connect(":memory:")
    database.execute("CREATE TABLE w (a, b)")
    database.executemany("INSERT INTO w VALUES (?, ?)", rows)
    expected = [str(value) for (value,) in database.execute(query)]
    database.close()
    assert guess_column(Table(["a", "b"], np.array(rows, str).tolist()), query) == expected


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("What is the home team of New York?", ["Bears"]),
        ("In which year were the WOLVES founded?", ["1950"]),
        ("Which city has the home team Lions?", ["York"]),
        ("SELECT City FROM w", None),
    ],
)
def test_word_overlap(question, expected):
    assert word_overlap(CITIES, question) == expected


@given(st.text(max_size=40), st.text(max_size=5))
def test_any_question_about_any_table_gets_cells_or_nothing(question, cell):
    table = Table([cell, "C0"], [[cell, cell]])
    for text in (question, f"SELECT C0 FROM w WHERE {question}"):
        assert word_overlap(table, text) in (None, [cell])
        for rule in (ignore_where, guess_column):
            assert all(isinstance(value, str) for value in rule(table, text) or ())


def accuracies(examples):
    return Shortcuts.of(examples, rules_for(examples, [], lambda: False), multiset).accuracies


def test_the_rules_on_public_data(public_data):
    """These figures come from another implementation, whose ties may fall otherwise."""
    for name, expected in {
        "structure": 38.8,
        "consistency_r20": 37.2,
        "compositional": 53.3,
    }.items():
        found = accuracies(read_examples(public_data / f"synthetic/{name}.jsonl.gz"))
        assert found["ignore WHERE"] == pytest.approx(expected, abs=0.05)
    (test,) = DATASETS["wikisql"](public_data / "wikisql/data.tar.bz2", ["test"]).values()
    assert accuracies(test) == {"word overlap": pytest.approx(55.6, abs=1)}


def study_of(root, planted, *sets, **settings):
    experiments = {"a": synthetic(60, *sets, **{"encodings": ["TAPAS"]} | settings)}
    study = Study.check({"experiments": experiments, "analysis": {"terms": "main"}}, "test")
    return study, simulate(root, study, planted)


def test_scores_stand_beside_the_shortcut_and_the_hard_examples(tmp_path):
    study, folder = study_of(tmp_path, lambda *_: 50, "in_domain")
    examples = read_examples(folder.test_set("a", "in_domain"))
    common = Example("1", NUMBERS, "anything", [])
    write_examples(folder.examples("a", "validation"), [common])
    guessed = [e for e in examples if multiset(e, guess_column(e.table, e.question))]
    unread = [e for e in examples if multiset(e, ignore_where(e.table, e.question))]
    hard = [e for e in examples if e not in guessed + unread and e.answers]
    assert 0 < len(hard) < 60 - len(guessed) < 60 - len(unread)
    answers = [e.answers if e in hard[:5] else ["wrong"] for e in examples]
    write_predictions(folder, *study.runs(), "in_domain", examples, answers)
    score(study, folder)
    (row,) = pd.read_csv(folder.scores).itertuples()
    assert (row.shortcut_rule, row.hard_n) == ("guess the column", len(hard))
    assert row.shortcut == pytest.approx(100 * len(guessed) / 60)
    assert row.hard_accuracy == pytest.approx(500 / len(hard))


@pytest.mark.parametrize(("templates", "counts"), [(["in"], True), (["in", "in_limit"], False)])
def test_ignoring_limit_is_a_shortcut_only_if_training_lacks_it(tmp_path, templates, counts):
    experiment = synthetic(60, "compositional", encodings=["TAPAS"])
    experiment["data"]["train"]["templates"] = templates
    study = Study.check({"experiments": {"a": experiment}}, "test")
    score(study, folder := simulate(tmp_path, study))
    (row,) = pd.read_csv(folder.scores).itertuples()
    rules = pd.read_csv(folder.scoring("a") / "shortcuts.csv").query("split == 'test'")
    found = rules.set_index("rule")["accuracy"]
    assert found.get("ignore LIMIT") == (row.limit_baseline if counts else None)
    assert row.shortcut == found.max()


@pytest.mark.parametrize(
    ("curve", "expected"),
    [
        ({100: 10, 200: 40, 300: 50, 400: 65}, True),  # a standard error of 6.9
        ({100: 10, 200: 40, 300: 50, 400: 63}, False),
        ({100: 10, 200: 90, 300: 90, 400: 90}, False),
        ({100: 0, 200: 0}, False),
        ({400: 90}, None),
    ],
)
def test_still_improving(curve, expected):
    assert still_improving(curve, 100) is expected
