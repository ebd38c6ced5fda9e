"""The rules that do not do the task, and what a study says when no model beats them."""

import json
import re
import sqlite3

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from report_checks import make_draft
from simulated_study import SIXTEEN, score, simulate, synthetic, write_predictions

from tabenc.analysis import accuracy
from tabenc.analysis.intervals import difference_of
from tabenc.config.sources import Synthetic
from tabenc.config.study import Study
from tabenc.core.table import Example, Table
from tabenc.data.datasets.convert import DATASETS
from tabenc.data.examples import read_examples, write_examples
from tabenc.data.synthetic import Generator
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


def test_the_hard_examples_of_all_are_pooled():
    scores = pd.DataFrame(
        {"test_set": [*"abc"], "hard_accuracy": [100, 0, np.nan], "hard_n": [30, 10, 0]}
    ).assign(label="x", encoding="x", variant="", seed=0, accuracy=50, n=40, shortened=0)
    scores = scores.assign(shortcut=25, still_improving=False)
    (row,) = accuracy.accuracies(scores, [*"abc"], []).itertuples()
    assert (row.hard_accuracy, row.hard_n) == (75, 40)
    (row,) = accuracy.accuracies(scores.assign(limit_baseline=0), ["c"], []).itertuples()
    assert np.isnan(row.hard_accuracy) and row.hard_n == 0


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


def test_the_score_command(tmp_path, tabenc):
    examples = list(Generator(Synthetic(synthetic="in_domain", n=40)))
    write_examples(tmp_path / "test.jsonl", examples)
    guesses = ({"id": e.id, "prediction": guess_column(e.table, e.question)} for e in examples)
    (tmp_path / "guesses.jsonl").write_text("\n".join(map(json.dumps, guesses)))
    command = ("score", "test.jsonl", "guesses.jsonl")
    found = json.loads(tabenc(*command, "--json", cwd=tmp_path).stdout)
    assert 0 < found["accuracy"] == found["shortcut"] < 100
    rules = guess_column, ignore_where
    hard = [e for e in examples if not any(multiset(e, r(e.table, e.question)) for r in rules)]
    assert (found["hard_accuracy"], found["hard_n"]) == (0, len(hard))
    write_examples(tmp_path / "validation.jsonl", hard[:1])  # whose answer is the commonest
    printed = tabenc(*command, "--validation=validation.jsonl", cwd=tmp_path).stdout
    assert f"shortcut: {found['accuracy']:.2f}% (guess the column)" in printed
    assert f"on the {sum(not multiset(e, hard[0].answers) for e in hard)} hard" in printed


def test_the_interval_of_a_lead_is_that_of_statpsych():
    """The example of its `ci.prop.ps`, by one of the method's authors."""
    model, rule = np.repeat([[0, 0, 1, 1], [0, 1, 0, 1]], [12, 4, 26, 6], axis=1)
    assert difference_of([model], [rule == 1])[1:3] == pytest.approx((25.48067, 62.51933))


@pytest.mark.parametrize(
    ("n", "wins", "losses", "most"),
    [(50, 0.1, 0.1, 0.98), (300, 0.2, 0.05, 0.97), (100, 0.02, 0, 1)],
)
def test_the_interval_of_a_lead_covers_the_truth(n, wins, losses, most):
    """Where the two hardly ever differ, it is cautious."""
    draws, covered = np.random.default_rng(0), 0
    for kinds in draws.choice(3, (2000, n), p=[wins, losses, 1 - wins - losses]):
        low, high = difference_of([(kinds != 1).astype(float)], [kinds != 0])[1:3]
        covered += low <= 100 * (wins - losses) <= high
    assert 0.935 < covered / 2000 <= most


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


def first_screen(folder):
    return folder.report.read_text().partition('<h2 class="section"')[0]


def test_a_study_in_which_nothing_was_learnt_names_no_winner_and_gives_no_verdict(tmp_path):
    def below_the_shortcut(run, test_set, noise):
        return noise.normal(5 + 20 * ("TPE" in run.encoding), 1)

    study, folder = study_of(tmp_path, below_the_shortcut, "in_domain", encodings=SIXTEEN)
    curves = folder.run(study.runs()[0]) / "metrics.jsonl"
    curves.write_text(curves.read_text() + '{"step": 200000, "validation_accuracy": 99}\n')
    index = make_draft(study, folder)
    page = first_screen(folder)
    assert "No encoding has learnt the task." in page
    assert not re.search(r"<code>T\d-|<b>Use ", page)
    assert set(pd.read_csv(folder.statistics / "claims.csv")["verdict"]) == {
        "undecided",
        "not tested",
    }
    assert "NO ENCODING HAS LEARNT" in index["ranking"]["notice"]

    assert "1 of 16 runs was still improving" in page
    improving = pd.read_csv(folder.scores).query("still_improving")["encoding"].tolist()
    marked = [row[0][0] for row in index["accuracies"]["blocks"][0]["rows"] if "†" in row[1][0]]
    assert improving == marked == [study.runs()[0].encoding]
