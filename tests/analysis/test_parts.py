"""Accuracy for each label, and on the two parts of a test of larger tables."""

import pytest
from simulated_study import score, simulate, synthetic, write_predictions

import tabenc
from tabenc.analysis.analyse import analyse
from tabenc.analysis.analysed_study import AnalysedStudy
from tabenc.config.folder import Folder
from tabenc.config.study import Study
from tabenc.core.table import Example, Table
from tabenc.data.examples import read_examples, write_examples
from tabenc.figures.drawn import Strong
from tabenc.figures.slices import answer_labels, answer_lengths
from tabenc.scoring.query_rules import seek_in_one_column
from tabenc.scoring.seen import Seen

RUNS = {"encodings": ["TAPAS"], "seeds": [0, 1, 2]}


def analysed(study, folder):
    score(study, folder)
    analyse(study, folder)
    return AnalysedStudy(study, folder), tabenc.results(folder.root)


def test_a_model_that_always_says_false_has_not_learnt(tmp_path):
    def statements(source):
        labels = ["true"] * (60 if source.file.name == "v" else 25) + ["false"] * 75
        table = Table(["a"], [["x"]])
        return [Example(str(i), table, f"{i}?", [one]) for i, one in enumerate(labels[:100])]

    data = {"train": {"synthetic": "train"}, "validation": "v", "test": {"own": "t"}}
    study = Study.check({"experiments": {"a": {"data": data} | RUNS}}, "test")
    folder = simulate(tmp_path, study, examples=statements)
    examples = read_examples(folder.test_set("a", "own"))
    for run in study.runs():
        write_predictions(folder, run, "own", examples, [["false"]] * 100)
    found, results = analysed(study, folder)
    assert not found.learnt("a")
    assert (
        results.scores[["accuracy", "shortcut", "hard_n"]].to_numpy().tolist() == [[75, 75, 0]] * 3
    )
    by_label = results.answer_labels[["answer", "n", "accuracy"]]
    assert by_label.to_numpy().tolist() == [["false", 75, 100], ["true", 25, 0]]
    (block,) = answer_labels(found).blocks
    assert block.header[1:] == ["false (n = 75)", "true (n = 25)"]
    assert [cell.split()[0] for cell in block.rows[0][1:]] == ["100.0", "0.0"]
    assert results.answer_lengths.empty


def test_larger_tables_are_reported_in_two_parts(tmp_path):
    experiment = synthetic(60, "in_domain", "structure", **RUNS | {"seeds": list(range(10))})
    data = experiment["data"]
    for source in (data["train"], *data["test"].values()):
        source |= {"rows": [4], "columns": [8], "decoys": True}
        source["templates"] = ["select", *["equals"] * 5]
    data["train"]["decoys"] = False  # or guessing the value would be the shortcut
    data["test"]["structure"]["rows"] = [4, 5]
    study = Study.check({"experiments": {"a": experiment}}, "test")
    folder = simulate(tmp_path, study)
    examples = read_examples(folder.test_set("a", "structure"))
    for run in study.runs():
        write_predictions(folder, run, "structure", examples, [e.answers[:4] for e in examples])
    found, results = analysed(study, folder)

    short = [e for e in examples if len(e.answers) <= 4]
    sought = sum(seek_in_one_column(e.table, e.question) == e.answers for e in short)
    parts = results.answer_lengths[["test_set", "part", "n", "accuracy", "shortcut_rule"]]
    assert parts.to_numpy().tolist() == [
        ["structure", "no longer", len(short), 100, "seek in one column"],
        ["structure", "longer", 60 - len(short), 0, "ignore WHERE"],
    ]
    shortcuts = [100 * sought / len(short), 100]
    assert results.answer_lengths["shortcut"].tolist() == pytest.approx(shortcuts)
    assert results.answer_lengths["lead"].tolist() == pytest.approx([100 - shortcuts[0], -100])
    assert results.answer_lengths["beats_shortcut"].tolist() == [True, False]
    (block,) = answer_lengths(found).blocks
    assert block.header[1].startswith("Up to 4") and block.header[2].startswith("Over 4")
    assert [isinstance(cell, Strong) for cell in block.rows[0][1:]] == [True, False]
    assert block.rows[-1][1:] == [f"{one:.1f}" for one in shortcuts]
    assert results.answer_labels.empty


def stream(rows, *templates):
    return {"synthetic": "train", "rows": [rows], "columns": [3], "templates": templates}


LESSON = {"curriculum": [{"steps": 5, "train": stream(6, "select")}]}


@pytest.mark.parametrize(
    ("data", "settings", "expected"),
    [
        ({"train": stream(9, "limit")}, {}, (9, 3, 3)),
        ({"train": stream(9, "limit")} | LESSON, {}, (9, 3, 6)),
        ({"train": stream(9, "select")} | LESSON, {"recipe": {"steps": 5}}, (6, 3, 6)),
        ({"train": "own.jsonl"}, {}, (5, 1, 2)),
        ({"train": "own.jsonl"}, {"init_from": "parent"}, (5, 3, 4)),
        ({"train": None}, {"init_from": "parent", "recipe": {"steps": 0}}, (4, 3, 4)),
        ({"train": None}, {"recipe": {"steps": 0}}, None),
    ],
)
def test_the_longest_answer_in_training(tmp_path, data, settings, expected):
    common = {"encodings": ["TAPAS"], "recipe": {"steps": 20}}
    parent, child = synthetic(5, "in_domain", **common), synthetic(5, "in_domain", **common)
    parent["data"]["train"] = stream(4, "select")
    child = child | settings | {"data": child["data"] | data}
    study, folder = (
        Study.check({"experiments": {"parent": parent, "a": child}}, ""),
        Folder(tmp_path),
    )
    own = [Example("1", Table(["a"], [["x"]] * 5), "what?", ["x", "x"])]
    for split in ("train", "validation"):
        write_examples(folder.examples("a", split), own)
    seen = Seen(study, folder, "a")

    def is_larger(rows, columns):
        table = Table(["a"] * columns, [["x"] * columns] * rows)
        return seen.has_smaller_tables([Example("1", table, "what?", [])])

    if expected is None:
        assert not is_larger(99, 99)
        return
    rows, columns, longest = expected
    assert is_larger(rows + 1, 1) and is_larger(1, columns + 1) and not is_larger(rows, columns)
    assert seen.longest_answer() == longest
