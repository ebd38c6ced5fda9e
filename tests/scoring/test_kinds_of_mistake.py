"""The kinds of mistake, from a single answer to `tabenc.results` and the report's items."""

import json
import random
from collections import Counter
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from simulated_study import score, simulate, synthetic, write_predictions

import tabenc
from tabenc.analysis.analyse import analyse
from tabenc.analysis.analysed_study import AnalysedStudy
from tabenc.config.study import Study
from tabenc.core.table import Example, Table
from tabenc.data.examples import read_examples
from tabenc.data.predictions import Prediction
from tabenc.encoding.grid import PUBLISHED
from tabenc.figures.failures import sample_errors
from tabenc.figures.mistakes import mistake_counts, mistakes
from tabenc.scoring.mistakes import KINDS, Mistake, Mistakes

TABLE = Table(
    ["City", "Team", "Wins", "Losses"],
    [
        ["York", "Lions", "2", "7"],
        ["Málaga", "Bears", "7", "3"],
        ["Rome", "Lions", "9", "2"],
        ["Oslo", "", "4", "4"],
    ],
)
MATE = str(PUBLISHED["MATE"])
LIONS = "SELECT City FROM w WHERE Team = 'Lions'", "York|Rome"
YORK = "SELECT Wins FROM w WHERE City = 'York'", "2"


def kind(question, answers, prediction, metric="multiset", table=TABLE):
    answers, prediction = (text.split("|") if text else [] for text in (answers, prediction))
    example = Example("1", table, question, answers)
    (place,) = Mistakes([example], metric).of_run([Prediction(prediction)], np.zeros(1))
    return KINDS[place]


@pytest.mark.parametrize(
    ("question", "answers", "prediction", "expected"),
    [
        (*LIONS, "", Mistake.NO_ANSWER),
        (*LIONS, "rome", Mistake.MISSING),
        (*LIONS, "York|Rome|York", Mistake.REPEATED),
        (*LIONS, "York|York", Mistake.REPEATED),
        (*LIONS, "York|Oslo|Rome", Mistake.EXTRA),
        (*LIONS, "York|Rome|Bonn", Mistake.NO_CELL),
        (*LIONS, "York|Oslo", Mistake.WRONG_ROW),
        (*LIONS, "Lions|Lions", Mistake.WRONG_COLUMN),
        (*LIONS, "York|9.0", Mistake.WRONG_COLUMN),
        (*LIONS, "Oslo|9", Mistake.OTHER_CELLS),
        (*LIONS, "City", Mistake.OTHER_CELLS),
        (*LIONS, "Rome|York", Mistake.REFUSED),
        (*YORK, "7", Mistake.AMBIGUOUS),  # it is in York's row, and among the wins
        (*YORK, "Rome", Mistake.OTHER_CELLS),  # the query says which 2 is meant
        ("York's wins?", "2", "Rome", Mistake.AMBIGUOUS),  # and words do not
        ("York's wins?", "2", "Bears", Mistake.OTHER_CELLS),
        ("York's team?", "Lions", "Bears", Mistake.WRONG_ROW),
        ("Rome's wins?", "9", "Lions", Mistake.WRONG_COLUMN),
        ("SELECT City FROM w WHERE Wins = 1", "", "Oslo", Mistake.EXTRA),
        ("SELECT City FROM w WHERE Wins = 1", "Rome", "9", Mistake.WRONG_COLUMN),  # a wrong query
        ("SELECT COUNT(*) FROM w", "4", "9", Mistake.WRONG_RESULT),
        ("How many cities are there?", "4", "9", Mistake.WRONG_RESULT),
        ("What is the mean of the wins?", "5.5", "9", Mistake.WRONG_RESULT),
        ("Is York in it?", "yes", "maybe", Mistake.WRONG_RESULT),
        ("Is York in it?", "yes", "yes|no", Mistake.EXTRA),
        ("SELECT MAX(Wins) FROM w", "9", "4", Mistake.WRONG_ROW),
    ],
)
def test_each_kind(question, answers, prediction, expected):
    assert kind(question, answers, prediction) == expected


def test_values_are_compared_as_the_metric_does():
    assert kind(*LIONS, "York|York", "set") == Mistake.MISSING
    assert kind(*LIONS, "York|Malaga") == Mistake.NO_CELL
    assert kind(*LIONS, "York|Malaga", "wtq") == Mistake.WRONG_ROW


def test_a_label_is_no_look_up_though_the_table_has_it():
    table = Table(["Won"], [["yes"], ["no"]])
    examples = [Example(str(i), table, "so?", [one]) for i, one in enumerate(["yes", "no"] * 2)]
    found = Mistakes(examples, "multiset").of_run([Prediction(["no"])] * 4, np.array([0, 1, 0, 1]))
    assert [KINDS[place] for place in found] == [Mistake.WRONG_RESULT, ""] * 2


@given(
    st.lists(st.lists(st.sampled_from("abcdef"), min_size=3, max_size=3), min_size=3, max_size=3)
)
def test_a_row_or_column_is_blamed_only_if_that_holds_wherever_the_answer_stands(rows):
    right, table = rows[0][0], Table(["x", "y", "z"], rows)
    places = [(r, c) for r, c in product(range(3), repeat=2) if rows[r][c] == right]
    for wrong in {cell for row in rows for cell in row} - {right}:
        readings = {(wrong in rows[r], wrong in [row[c] for row in rows]) for r, c in places}
        found = kind("which?", right, wrong, table=table)
        if readings == {(False, False)}:
            assert found == Mistake.OTHER_CELLS
        elif readings == {(False, True)}:
            assert found == Mistake.WRONG_ROW
        elif readings == {(True, False)}:  # with two such rows in one column, it may hold back
            assert found == Mistake.WRONG_COLUMN or (found == Mistake.AMBIGUOUS and places[1:])
        else:
            assert found == Mistake.AMBIGUOUS


def planted(example):
    """An answer of each kind to a look-up of two rows, in a table with no two cells equal."""
    rows, answers = example.table.rows, example.answers
    right = [row for row in rows if set(row) & set(answers)]
    other = next(row for row in rows if row not in right)
    column = right[0].index(answers[0])
    return {
        None: answers[::-1],
        Mistake.WRONG_COLUMN: [row[column - 1] for row in right],
        Mistake.WRONG_ROW: [*answers[1:], other[column]],
        Mistake.OTHER_CELLS: [other[column - 1]],
        Mistake.MISSING if answers[1:] else Mistake.NO_ANSWER: answers[1:],
        Mistake.REPEATED: answers * 2,
        Mistake.EXTRA: [*answers, other[column]],
        Mistake.NO_CELL: ["-1"],
    }


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """MATE ranks first, though TAPAS has the best run. MATE's seed 1 is never read on `second`."""
    experiment = synthetic(30, "in_domain", encodings=["TAPAS", "MATE"], seeds=[0, 1])
    tests = experiment["data"]["test"]
    tests["in_domain"] |= {"values": 1_000_000, "templates": ["in"]}
    tests["second"] = tests["in_domain"] | {"seed": 1}
    study = Study.check({"experiments": {"a": experiment}}, "test")
    folder, draws, truth = simulate(tmp_path_factory.mktemp("study"), study), random.Random(0), {}
    for run in study.runs():
        is_mate = run.encoding == MATE
        for name in tests:
            examples = read_examples(folder.test_set("a", name))
            right = 20 if is_mate else 25 * run.seed
            right = 30 if is_mate and name == "second" else right
            answers = []
            for index, example in enumerate(examples):
                options = list(planted(example).items())
                mistake, answer = options[0] if index < right else draws.choice(options[1:])
                truth[run.encoding, run.seed, name, example.id] = mistake
                answers.append(answer)
            write_predictions(folder, run, name, examples, answers)
        if is_mate and run.seed:
            unread = {"prediction": [], "unread": True}
            lines = (json.dumps({"id": e.id, "text": f"Hm, {e.id}:"} | unread) for e in examples)
            folder.predictions(run, "second").write_text("\n".join(lines))
            truth |= {(run.encoding, 1, "second", e.id): Mistake.NO_ANSWER for e in examples}
    score(study, folder)
    analyse(study, folder)
    return AnalysedStudy(study, folder), truth


def test_every_planted_mistake_is_found_and_counted(study):
    analysed, truth = study
    results = tabenc.results(analysed.folder.root)
    every = results.predictions().set_index(["encoding", "seed", "test_set", "id"])
    assert every["mistake"].dropna().to_dict() == {key: one for key, one in truth.items() if one}
    assert (every["mistake"].isna() == every["correct"]).all()
    expected = Counter((key[0], key[2], one) for key, one in truth.items() if one)
    counts = results.mistakes.set_index(["encoding", "test_set", "mistake"])["count"]
    assert counts[counts > 0].to_dict() == expected
    wrong = results.mistakes.groupby(["encoding", "test_set"])["percent"].sum()
    right = results.scores.groupby(["encoding", "test_set"])["accuracy"].mean()
    assert (wrong + right).tolist() == pytest.approx([100] * 4)


def test_the_report_has_each_encodings_mistakes(study):
    analysed, truth = study
    block = mistake_counts(analysed).blocks[0]
    for label, wrong, *cells in block.rows:
        own = Counter(one for key, one in truth.items() if (key[0], key[2]) == (label, "in_domain"))
        assert wrong == f"{100 - own[None] / 0.6:.1f}"
        assert cells == [f"{own[name.lower()] / 0.6:.1f}" for name in block.header[2:]]
    ends = mistakes(analysed).figure.axes[0].patches[-1].get_data().values
    assert [f"{end:.1f}" for end in ends] == [row[1] for row in block.rows] == ["33.3", "58.3"]


def test_sample_errors_are_the_first_encodings_with_the_text_that_was_not_read(study):
    analysed, truth = study
    drawn = sample_errors(analysed)
    assert len(drawn.blocks) == 6 and set(drawn.data["label"]) == {MATE}
    for error, block in zip(drawn.data.itertuples(), drawn.blocks, strict=True):
        assert truth[error.encoding, error.seed, error.test_set, error.id] in block.title
        assert (f"Hm, {error.id}:" in block.title) == (error.test_set == "second")
        assert "[]" not in block.title or error.test_set != "second"
