import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tabenc.core.errors import TabencError
from tabenc.core.table import Example, Table
from tabenc.scoring.metrics import METRICS, f1, pair


def example(answers, canon=None, name="x"):
    return Example(name, Table(["a"], [["1"]]), "q", answers, canon)


@pytest.mark.parametrize(
    ("answers", "prediction", "multiset", "as_set"),
    [
        (["a", "b"], [" B", "A "], True, True),
        (["1", "1", "2"], ["1", "2", "2"], False, True),
        (["1", "1"], ["1"], False, True),
        (["1,411,414", "0.50", "007"], ["1411414.0", ".5", "7"], True, True),
        ([], [], True, True),
        ([], [""], False, False),
        (["a, b"], ["a", "b"], False, False),
        (["1,2"], ["12"], False, False),
        (["1_000"], ["1000"], False, False),
        (["-1"], ["1"], False, False),
        (["Zo\u00eb", "\ud55c"], ["ZOE\u0308", "\u1112\u1161\u11ab"], True, True),
        (["New\u00a0York", "5\u202fkm"], ["new york", "5 km"], True, True),
        (["Zo\u00eb"], ["Zoe"], False, False),
        (["10\u00b2"], ["102"], False, False),
        (["NaN"], ["nan"], True, True),
        (["-4", "-1200.5", "-3 °C"], ["−4", "–1,200.50", "−3 °C"], True, True),
        (["12.5%", "-0.5%"], ["12.50 %", "−.5%"], True, True),
        (["$5813", "-$5", "7 €"], ["$5,813.00", "$−5", "€7.0"], True, True),
        (["4"], ["−4"], False, False),
        (["12.5%"], ["12.5"], False, False),
        (["12.5%"], ["0.125"], False, False),
        (["$5"], ["€5"], False, False),
        (["$5"], ["-$-5"], False, False),
        (["$5%"], ["5%"], False, False),
        (["€1,50"], ["€150"], False, False),
        (["12345678901234567890"], ["12345678901234567891"], False, False),
    ],
)
def test_multiset_and_set(answers, prediction, multiset, as_set):
    assert METRICS["multiset"](example(answers), prediction) is multiset
    assert METRICS["set"](example(answers), prediction) is as_set


@given(st.lists(st.integers(0, 3), max_size=4), st.lists(st.integers(0, 3), max_size=4))
def test_on_numbers_they_equal_sorting(answers, prediction):
    gold, found = example(list(map(str, answers))), [f"{number}.0" for number in prediction]
    assert METRICS["multiset"](gold, found) == (sorted(answers) == sorted(prediction))
    assert METRICS["set"](gold, found) == (set(answers) == set(prediction))


@given(st.integers(-(10**8), 10**8), st.integers(-1, 1), st.sampled_from(["{}", "${}", "{}%"]))
def test_two_spellings_of_an_amount_are_equal_if_their_numbers_are(cents, more, unit):
    plain = unit.format(f"{cents / 100:.2f}")
    typeset = unit.format(f"{(cents + more) / 100:+,.3f}".replace("-", "−"))
    for metric in ("multiset", "set", "f1"):
        assert METRICS[metric](example([plain]), [typeset]) == (more == 0)


@given(
    st.lists(st.text(max_size=8) | st.text('019x-.e[]() "*'), max_size=4),
    st.sampled_from(list(METRICS)),
)
def test_the_answer_itself_is_always_right(answers, metric):
    assert METRICS[metric](example(answers), answers)


def test_wtq_gives_the_official_evaluators_verdicts(public_data):
    with (public_data / "wtq/evaluator_cases.jsonl").open(encoding="utf-8") as lines:
        cases = list(map(json.loads, lines))
    verdicts = [METRICS["wtq"](example(c["answers"], c["canon"]), c["prediction"]) for c in cases]
    assert len(cases) == 397
    assert verdicts == [case["correct"] for case in cases]


def test_wtq_uses_the_canonical_answer_and_ignores_notes():
    wtq = METRICS["wtq"]
    assert wtq(example(["17 years"], ["17.0"]), ["17"]) and not wtq(example(["17 years"]), ["17"])
    assert wtq(example(["São Paulo"]), ['"sao paulo" (brazil)[1]'])
    assert not wtq(example(["a"]), ["a", "b"])


def test_examples_and_predictions_pair_one_to_one():
    a, b = example([], name="a"), example([], name="b")
    assert pair([a, b], {"b": 2, "a": 1}) == [(a, 1), (b, 2)]
    for examples, message in (
        ([a, b], r"1 id is without a prediction \(first 'b'\)"),
        ([], "not among the examples"),
        ([a, a], "repeated"),
    ):
        with pytest.raises(TabencError, match=message):
            pair(examples, {"a": 1})


@pytest.mark.parametrize(
    ("answers", "prediction", "score"),
    [(["a", "b"], ["B"], 2 / 3), (["1", "1"], ["1.0", "2"], 0.5), ([], [], 1), ([], ["a"], 0)],
)
def test_f1_of_one_prediction(answers, prediction, score):
    assert f1(Example("", Table(["a"], [["x"]]), "", answers), prediction) == pytest.approx(score)
