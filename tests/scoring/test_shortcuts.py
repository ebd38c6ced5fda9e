"""Shortcuts: simple rules that answer a question without doing the task."""

import runpy
import sqlite3
from itertools import combinations_with_replacement
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from simulated_study import score, simulate, synthetic, write_predictions

from tabenc.analysis import easy_sets
from tabenc.config.sources import Synthetic
from tabenc.config.study import Study
from tabenc.core.table import Example, Table
from tabenc.data.datasets.convert import DATASETS
from tabenc.data.examples import read_examples
from tabenc.data.synthetic import Generator
from tabenc.scoring.constant import answer_labels, best_constant
from tabenc.scoring.improving import still_improving
from tabenc.scoring.metrics import METRICS, multiset
from tabenc.scoring.query_rules import (
    guess_column,
    guess_value,
    ignore_where,
    is_lookup,
    seek_anywhere,
    seek_in_one_column,
)
from tabenc.scoring.scored_study import ScoredStudy
from tabenc.scoring.shortcuts import RULES, Shortcuts, guesses
from tabenc.scoring.taught import Taught
from tabenc.scoring.word_overlap import word_overlap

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
        ("SELECT C2 FROM w WHERE C0 IN (1, 5)", ["2"]),  # C1 and C2 both hold a 5
        ("SELECT C1 FROM w WHERE C0 IN (1, 2)", ["2"]),  # a 2 in the right row is no decoy
        ("SELECT C1 FROM w WHERE C0 IN (4, 2)", ["6"]),
        ("SELECT C2 FROM w WHERE C0 BETWEEN 0 AND 1", ["2"]),
        ("SELECT C2 FROM w WHERE C0 NOT IN (4, 7)", ["2"]),
        ("SELECT C2 FROM w WHERE C0 LIKE '1' OR C0 = 'C1 is'", ["2"]),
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


SOUGHT = Table(
    ["C0", "C1", "C2"],
    [["10", "1", "2"], ["20", "2", "3"], ["1", "4", "4"], ["", "1", "it's"], ["50", "6", "4"]],
)


@pytest.mark.parametrize(
    ("where", "anywhere", "in_one_column"),
    [
        ("", "10 20 1 50", "10 20 1 50"),
        ("WHERE C2 = 2", "10 20", "20"),
        ("WHERE C2 = 1", "10", "10"),  # not in the selected column, and an empty cell is left out
        ("WHERE C0 = 1", "1", "1"),  # there alone
        ("WHERE C1 IN (2, 3)", "10 20", "10 20"),  # C2 has both values
        ("WHERE C1 = 4", "1 50", "1 50"),  # C2 has it twice
        ("where c1 in (2, 4) limit 3;", "10 20 1", "10 1 50"),
        ("WHERE C1 = 2 AND C2 = 3", "20", "20"),
        ("WHERE C1 = 6 OR C2 = 2 AND C0 != 10", "20 50", "20 50"),
        ("WHERE C2 != 2", "1 50", "10 1 50"),
        ("WHERE C2 NOT IN (2.0, 'IT''S')", "1 50", "20 1 50"),
        ("WHERE C2 = (SELECT C2 FROM w WHERE C2 = 2)", "10 20", "20"),
        ("WHERE C1 = 99", "", ""),
        ("WHERE C1 >= 2", None, None),
        ("WHERE C1 = 2 AND C2 < 9", None, None),
        ("WHERE C1 = C2", None, None),
    ],
)
def test_seeking(where, anywhere, in_one_column):
    for rule, expected in {seek_anywhere: anywhere, seek_in_one_column: in_one_column}.items():
        found = rule(SOUGHT, f"SELECT C0 FROM w {where}")
        assert found == (None if expected is None else expected.split())


@pytest.fixture(scope="module")
def oracle():
    """The rules as the check of the published findings writes them."""
    return runpy.run_path(str(Path(__file__).parents[2] / "results/reference/simple_rules.py"))


def generated(name, n=200, **settings):
    return list(Generator(Synthetic(synthetic=name, n=n, **settings)))


def test_seeking_anywhere_equals_another_implementation(oracle):
    templates = ["select", "limit", "equals", "in", "in_limit"]
    examples = generated("in_domain", rows=[4], columns=[3, 4], values=9, templates=templates)
    found = [seek_anywhere(e.table, e.question) for e in examples]
    assert found == [oracle["seek_anywhere"](e.table, e.question) for e in examples]
    assert found != [e.answers for e in examples]


def test_seeking_gives_sqlites_answer_if_no_two_cells_are_equal():
    examples = generated("in_domain", values=1_000_000)
    for rule in (seek_anywhere, seek_in_one_column):
        assert [rule(e.table, e.question) for e in examples] == [e.answers for e in examples]


@pytest.mark.parametrize("sizes", [{}, {"rows": [5, 6], "columns": [3, 4], "values": 20}])
def test_decoys_defeat_the_rules_that_ignore_the_conditions_column(sizes):
    found = accuracies(generated("decoys", 300, **sizes))
    assert found["ignore WHERE"] < 25 and found["seek anywhere"] < 25
    assert 40 < found["seek in one column"] < 60  # it picks one of two columns


@pytest.mark.parametrize(("columns", "expected"), [(3, 100), (4, 50), (6, 25)])
def test_a_guess_at_the_column_avoids_the_conditions_and_the_decoys(columns, expected):
    examples = generated("decoys", 400, columns=[columns], values=1_000_000)
    assert accuracies(examples)["guess the column"] == pytest.approx(expected, abs=6)


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("SELECT C0 FROM w WHERE C1 = 2", ["20"]),
        ("SELECT C0 FROM w WHERE C1 = 99", ["20"]),  # it never reads the value
        ('select "c0" from t where c1 in (6, 6.0, 4) limit 1', ["20"]),
        ("SELECT C2 FROM w WHERE C1 = 4", ["2", "it's"]),  # 1 is in C0 too, and 4 in its own row
        ("SELECT C0 FROM w LIMIT 2", ["10", "20"]),
        ("SELECT C0 FROM w WHERE C0 = 10", None),
        ("SELECT C0 FROM w WHERE C1 != 2", None),
        ("SELECT C0 FROM w WHERE C1 = 2 OR C1 = 4", None),
        ("SELECT C0 FROM w WHERE C9 = 2", None),
        ("which is first?", None),
    ],
)
def test_guessing_the_value(query, expected):
    table = Table(SOUGHT.header, SOUGHT.rows[:4])
    assert guess_value(table, query) == expected


@pytest.mark.parametrize("decoys", [False, True, "every_row"])
def test_guessing_the_value_equals_another_implementation(oracle, decoys):
    tables = {"rows": [3, 6], "columns": [3, 5], "values": 20, "templates": ["equals", "in"]}
    examples = generated("train", decoys=decoys, **tables)
    examples = [e for e in examples if is_lookup(e.table, e.question)]
    found = [guess_value(e.table, e.question) for e in examples]
    assert found == [oracle["guess_the_values"](e.table, e.question) for e in examples]
    assert any(found) and found != [e.answers for e in examples]


@pytest.mark.parametrize(("decoys", "expected"), [(True, 100), ("every_row", 25)])
def test_a_decoy_in_every_row_leaves_a_guess_at_the_value_to_chance(decoys, expected):
    tables = {"rows": [4], "values": 1_000_000, "templates": ["equals"]}
    training = [generated("train", decoys=True, **tables)]
    found = accuracies(generated("decoys", 400, decoys=decoys, **tables), training)
    assert found["guess the value"] == pytest.approx(expected, abs=6)
    assert found["seek in one column"] == pytest.approx(50, abs=6)


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("What is the home team of New York?", ["Bears"]),
        ("In which year were the WOLVES founded?", ["1950"]),
        ("Which city has the home team Lions?", ["York"]),
        ("Which cities were founded in 1950?", ["New York", "Rome"]),
        ("Name the founding years of the Lion", ["1901"]),
        ("How many cities were founded in 1950?", ["2"]),
        ("What is the highest year?", ["1950"]),
        ("What is the lowest year?", ["1901"]),
        ("What is the total of the years?", ["5801"]),
        ("What is the average year of the Lions and the Wolves?", ["1925.5"]),
        ("What is the highest city?", ["York", "New York", "Rome"]),
        ("SELECT City FROM w", None),
    ],
)
def test_word_overlap(question, expected):
    assert word_overlap(CITIES, question) == expected


@given(st.text(max_size=40), st.text(max_size=5))
def test_any_question_about_any_table_gets_texts_or_nothing(question, cell):
    table = Table([cell, "C0"], [[cell, cell]] * 2)
    for text in (question, f"average {question}", f"SELECT C0 FROM w WHERE {question}"):
        for rule in (*RULES.values(), guess_value):
            assert all(isinstance(value, str) for value in rule(table, text) or ())


def answered(*answers):
    return [Example(str(i), NUMBERS, "what?", list(one)) for i, one in enumerate(answers)]


VALUES = ["a", "A", "á", "1", "1.0", "b"]
CONSTANTS = [list(one) for k in range(5) for one in combinations_with_replacement("aá1b", k)]


@settings(max_examples=30, deadline=None)
@given(st.lists(st.lists(st.sampled_from(VALUES), max_size=3), min_size=1, max_size=9))
@pytest.mark.parametrize("metric", METRICS.values())
def test_no_constant_beats_one_answer_for_all(metric, answers):
    examples = answered(*answers)

    def total(constant):
        return sum(metric(example, constant) for example in examples)

    assert total(best_constant(examples, metric)) >= max(map(total, CONSTANTS)) - 1e-9


def test_what_counts_as_a_few_labels():
    found = answer_labels(answered(["Yes"], ["no"], ["yes "], [], ["NO"], []))
    assert found == ["Yes", "no", "Yes", "(none)", "no", "(none)"]
    assert answer_labels(answered(*"abcdefghij" * 2))
    assert not answer_labels(answered(*"abcdefghijk" * 9))
    assert not answer_labels(answered(*"abca"))  # a small set of any kind has few answers


def accuracies(examples, training=()):
    return Shortcuts.of(examples, guesses(examples, Taught(lambda: training)), multiset).accuracies


def test_the_rules_on_public_data(public_data, oracle):
    """These figures come from another implementation, whose ties may fall otherwise."""
    for name, expected in {
        "structure": 38.8,
        "consistency_r20": 37.2,
        "compositional": 53.3,
    }.items():
        examples = read_examples(public_data / f"synthetic/{name}.jsonl.gz")
        right = [multiset(e, ignore_where(e.table, e.question)) for e in examples]
        assert 100 * np.mean(right) == pytest.approx(expected, abs=0.05)
    (test,) = DATASETS["wikisql"](public_data / "wikisql/data.tar.bz2", ["test"]).values()
    sample = list(test)[::8]
    right = [multiset(e, oracle["word_overlap"](e.table, e.question)) for e in sample]
    assert accuracies(sample)["word overlap"] == pytest.approx(100 * np.mean(right), abs=1)


def study_of(root, planted, *sets, **settings):
    experiments = {"a": synthetic(60, *sets, **{"encodings": ["TAPAS"]} | settings)}
    study = Study.check({"experiments": experiments, "analysis": {"terms": "main"}}, "test")
    return study, simulate(root, study, planted)


def test_scores_stand_beside_the_shortcut_and_the_hard_examples(tmp_path):
    study, folder = study_of(tmp_path, lambda *_: 50, "decoys")
    examples = read_examples(folder.test_set("a", "decoys"))
    constant = best_constant(examples, multiset)
    sought = [e for e in examples if multiset(e, seek_in_one_column(e.table, e.question))]
    hard = [
        e
        for e in examples
        for given in [[constant, *(rule(e.table, e.question) for rule in RULES.values())]]
        if not any(multiset(e, one) for one in given if one is not None)
    ]
    assert 5 < len(hard) < 60 - len(sought)
    answers = [e.answers if e in hard[:5] else ["wrong"] for e in examples]
    write_predictions(folder, *study.runs(), "decoys", examples, answers)
    score(study, folder)
    (row,) = pd.read_csv(folder.scores).itertuples()
    assert (row.shortcut_rule, row.hard_n) == ("seek in one column", len(hard))
    assert row.shortcut == pytest.approx(100 * len(sought) / 60)
    assert row.hard_accuracy == pytest.approx(500 / len(hard))


@pytest.mark.parametrize(
    ("sets", "easy", "harder", "advice"),
    [
        (["in_domain", "missing", "decoys"], ["in_domain"], "decoys", "decoys can"),
        (["in_domain", "missing"], ["in_domain"], "missing", "missing can"),
        (["in_domain"], ["in_domain"], None, "{synthetic: decoys}"),
        (["decoys"], [], "decoys", None),
    ],
)
def test_a_set_that_is_too_easy_names_one_that_is_not(tmp_path, sets, easy, harder, advice):
    study, folder = study_of(tmp_path, lambda *_: 50, *sets)
    score(study, folder)
    scored = ScoredStudy(study, folder)
    assert (easy_sets.too_easy(scored, "a"), easy_sets.harder_set(scored, "a")) == (easy, harder)
    warning = easy_sets.warning(scored, "a")
    assert advice in warning and "in_domain" in warning if easy else not warning


def test_decoys_in_three_columns_are_too_easy(tmp_path):
    experiment = synthetic(60, "decoys", encodings=["TAPAS"])
    experiment["data"]["test"]["decoys"]["columns"] = [3]
    study = Study.check({"experiments": {"a": experiment}}, "test")
    score(study, folder := simulate(tmp_path, study))
    assert "four columns or more" in easy_sets.warning(ScoredStudy(study, folder), "a")


def test_an_easy_file_is_left_with_its_hard_examples(tmp_path):
    data = {"train": {"synthetic": "train"}, "validation": "v", "test": {"own": "t"}}
    study = Study.check({"experiments": {"a": {"data": data, "encodings": ["TAPAS"]}}}, "test")
    unsolved = answered(["x"], ["y"])
    examples = generated("in_domain", 40, values=1_000_000, templates=["equals"]) + unsolved
    score(study, folder := simulate(tmp_path, study, examples=lambda source: examples))
    assert "2 hard examples of own" in easy_sets.warning(ScoredStudy(study, folder), "a")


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


@pytest.mark.parametrize(("decoys", "counts"), [(False, False), (True, True), ("every_row", False)])
def test_guessing_the_value_is_a_shortcut_only_if_it_works_in_training(tmp_path, decoys, counts):
    first = synthetic(60, "decoys", encodings=["TAPAS"])
    first["data"]["train"]["decoys"] = decoys
    later = synthetic(60, "decoys", encodings=["TAPAS"], init_from="first")
    study = Study.check({"experiments": {"first": first, "later": later}}, "test")
    score(study, folder := simulate(tmp_path, study))
    rules = pd.read_csv(folder.scores)["shortcut_rule"].tolist()
    assert rules == ["guess the value" if counts else "seek in one column"] * 2
    assert ("decoys: every_row" in easy_sets.warning(ScoredStudy(study, folder), "first")) == counts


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


@pytest.mark.parametrize("rule", [ignore_where, guess_column, seek_anywhere, seek_in_one_column])
@pytest.mark.parametrize(
    "query",
    [
        'SELECT "Home team" FROM cities WHERE "Year founded" = 1950 AND City != "from Rome"',
        "select `home team` from `1-10-2` where [Year founded] = 1950 AND City != 'from Rome'",
    ],
)
def test_the_names_that_a_query_uses_change_no_rule(rule, query):
    plain = Table(["City", "team", "year"], CITIES.rows)
    expected = rule(plain, "SELECT team FROM w WHERE year = 1950 AND City != 'from Rome'")
    assert expected and rule(CITIES, query) == expected
