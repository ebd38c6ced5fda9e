"""`tabenc.results`, slices, leaks, F1 and `tabenc compare`, on predictions that the test plants."""

import io
import re
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import simulated_study as simulated
import tiny

import tabenc as library
from tabenc.analysis.analyse import analyse
from tabenc.analysis.analysed_study import AnalysedStudy
from tabenc.analysis.compare import as_text, side_by_side
from tabenc.analysis.slices import _in_order
from tabenc.config.study import Study
from tabenc.core.errors import TabencError
from tabenc.core.table import Example, Table
from tabenc.data.examples import write_examples
from tabenc.figures.slices import slices

TABLE = Table(["a", "b"], [["x", "y"]])
QUESTIONS = [
    Example(f"q{n}", TABLE, f"question {n}?", [f"{n}", "z"], metadata={"Kind": kind, "seed": "s"})
    for n, kind in enumerate(["easy", "Easy", "hard", ""] * 10)
]
VALIDATION = [replace(one, question=one.question.upper(), id="v" + one.id) for one in QUESTIONS[:3]]
ENCODINGS = ["TAPAS", "MATE", "TAPEX"]


def make(folder, name, gain, metrics=("multiset", "f1")):
    data = {"train": {"synthetic": "train"}, "validation": "v", "test": {"own": "t"}}
    experiment = {"data": data, "encodings": ENCODINGS, "seeds": [0, 1], "metrics": metrics}
    study = Study.check({"experiments": {name: experiment}, "analysis": {"slices": "kind"}}, "")
    files = simulated.simulate(
        folder,
        study,
        lambda run, *_: (
            40 + 10 * run.seed + gain * (1 + ("M1" in run.encoding) + 2 * ("T1" in run.encoding))
        ),
        examples=lambda source: VALIDATION if source.file.name == "v" else QUESTIONS,
    )
    simulated.score(study, files)
    analyse(study, files)
    return study, files


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    return make(tmp_path_factory.mktemp("first"), "007", 0)


def test_every_prediction_stands_beside_its_question_and_verdict(made):
    results = library.results(made[1].root)
    every = results.predictions()
    assert len(every) == 6 * 40 and set(every["experiment"]) == {"007"}
    assert (every["correct"] == (every["prediction"] == every["answers"])).all()
    means = 100 * every.groupby(["encoding", "seed"])["correct"].mean()
    scores = results.scores.query("metric == 'multiset'").set_index(["encoding", "seed"])
    assert means.to_dict() == pytest.approx(scores["accuracy"].to_dict())
    one = results.predictions(encoding="mate", seed=1)
    assert one["Kind"].tolist()[:4] == ["easy", "Easy", "hard", ""] and set(one["seed_"]) == {"s"}
    assert one["question"].tolist() == [example.question for example in QUESTIONS]
    assert len(results.predictions(M="M0", seed=[0, 1])) == 4 * 40
    assert {"M", "step", "validation_accuracy"} <= set(results.curves) and len(results.anova)
    assert "M1 − M0" in set(results.contrasts["contrast"])


def test_a_slip_is_refused(made, tmp_path):
    with pytest.raises(TabencError, match=r"seed=5.* 0, 1"):
        library.results(made[1].root).predictions(seed=5)
    with pytest.raises(TabencError, match="and not mask"):
        library.results(made[1].root).predictions(mask="M1")
    with pytest.raises(TabencError, match=r"has no scores\.csv"):
        library.results(tmp_path)
    copy = shutil.copytree(made[1].root, tmp_path / "copy")
    path = next(copy.glob("runs/*/*/*/predictions/own.jsonl"))
    path.write_text(path.read_text().replace("wrong", "other"))
    with pytest.raises(TabencError, match=re.escape(str(path))):
        library.results(copy).predictions()


def test_reading_results_imports_no_torch(made):
    code = f"import sys, tabenc; tabenc.results({str(made[1].root)!r}).predictions()"
    code += "; print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


def test_slices_equal_a_group_by(made):
    results = library.results(made[1].root)
    every = results.predictions()
    groups = every["Kind"].str.lower().replace("", "(blank)")
    expected = 100 * every.groupby([groups, "encoding"])["correct"].mean()
    found = results.slices.set_index(["group", "label"])["accuracy"]
    assert found.to_dict() == pytest.approx(expected.to_dict())
    (block,) = slices(AnalysedStudy(*made)).blocks
    assert block.header == ["Encoding", "easy (n = 20)", "hard (n = 10)", "(blank) (n = 10)"]
    assert len(results.scores) == 6 * 2


def test_slices_of_numbers_are_in_their_order():
    assert _in_order(["10", "(blank)", "2", "-1.5"]) == ["-1.5", "2", "10", "(blank)"]


def test_leaks_are_counted_in_the_scores_and_before_training(made, tmp_path, caplog):
    results = library.results(made[1].root)
    assert set(results.scores["leaked"]) == {3}
    assert (
        results.predictions(encoding="TAPAS", seed=0)["leaked"].tolist()
        == [True] * 3 + [False] * 37
    )
    files = {"train": QUESTIONS[38:], "validation": VALIDATION, "test": QUESTIONS}
    for name, examples in files.items():
        write_examples(tmp_path / f"{name}.jsonl", examples)
    config = tiny.config()
    data = {name: str(tmp_path / f"{name}.jsonl") for name in files}
    config["experiments"]["a"]["data"] = data | {"test": {"own": data["test"]}}
    tiny.plan(tmp_path / "study", config)
    assert "test.own: 5 of 40" in caplog.text
    with pytest.raises(TabencError, match=r"'topic'.*Kind, seed"):
        tiny.plan(tmp_path / "study", config | {"analysis": {"slices": ["topic"]}})


def test_f1_can_be_the_first_metric(tmp_path):
    results = library.results(make(tmp_path, "a", 0, ["f1"])[1].root)
    assert results.scores["accuracy"].tolist() == [40, 50] * 3
    # Always giving z, one of the two values of every answer, beats the commonest answer.
    assert results.scores["shortcut"].iloc[0] == pytest.approx(100 * 2 / 3)
    assert set(results.scores["hard_n"]) == {40}


@pytest.mark.filterwarnings("error::FutureWarning:tabenc")
def test_two_studies_side_by_side(made, tmp_path, cli):
    first, second = made[1].root, make(tmp_path, "other", 5)[1].root
    runs = pd.read_csv(io.StringIO(cli("compare", first, second, "--csv").stdout))
    own = runs[runs["metric"] == "multiset"]
    assert own["difference"].tolist() == [5, 5, 10, 10, 15, 15]
    assert ((own["low"] < own["difference"]) & (own["difference"] < own["high"])).all()
    found = side_by_side(first, second)
    mean = found.means["007", "own", "multiset"]
    assert own["low"].min() < mean.low < 10 < mean.high < own["high"].max()
    text = as_text(found, first, second)
    assert f"mean difference: +10.0 [{mean.low:+.1f}, {mean.high:+.1f}] over seeds" in text


def test_side_by_side_questions_that_share_a_table_tell_less(made, tmp_path):
    def width(tables):
        for folder in (first, second):
            path = folder / "scoring/007/outcomes/own.npz"
            np.savez(path, **dict(np.load(path)) | {"table": tables})
        mean = side_by_side(first, second).means["007", "own", "multiset"]
        return mean.high - mean.low

    first = shutil.copytree(made[1].root, tmp_path / "first")
    second = make(tmp_path / "second", "007", 5)[1].root
    assert width(np.arange(40) // 4) > width(np.arange(40))


def test_other_examples_get_a_warning_and_no_interval(made, tmp_path, caplog):
    copy = shutil.copytree(made[1].root, tmp_path / "copy")
    write_examples(copy / "data/007/test/own.jsonl.gz", QUESTIONS[::-1])
    assert (
        side_by_side(made[1].root, copy).runs["low"].isna().all()
        and "examples differ" in caplog.text
    )
    (copy / "scores.csv").write_text((copy / "scores.csv").read_text().replace(",own,", ",x,"))
    with pytest.raises(TabencError, match="no test_set in common"):
        side_by_side(made[1].root, copy)
