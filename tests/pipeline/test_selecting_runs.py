"""Runs of models that select cells, from the config to the report."""

import csv
import json
from dataclasses import replace

import pytest
import tiny

import tabenc
from tabenc.config.study import Study
from tabenc.core.errors import TabencError
from tabenc.core.table import Example, Selection, Table
from tabenc.data.examples import write_examples
from tabenc.models import model_io
from tabenc.pipeline.jobs import results
from tabenc.pipeline.state import State
from tabenc.training.validation import Validation
from tabenc.training.watch import Stopped, Watch

ENCODING = "T0-M1-CPE-BMATCH-E0"
NAMES = [a + b for a in ("Al", "Bo", "Cy", "Di", "Ed", "Fa") for b in ("ton", "wick", "by", "ham")]


def lookups(count, start=0):
    """Questions in words, each about a table of names that no other has."""
    for n in range(start, start + count):
        rows = [
            [f"{NAMES[(n + 5 * r) % 24]}{n}", f"{NAMES[(n * r) % 24]}x{n}{r}"] for r in range(5)
        ]
        row, table = n * 7 // 3 % 5, Table(["Town", "Mayor"], rows)
        question, told = f"Who leads {rows[row][0]}?", Selection("none", 1, (row,))
        yield Example(str(n), table, question, [rows[row][1]], selection=told)


def on_files(folder, **changes):
    for name, examples in (
        ("train", lookups(60)),
        ("dev", lookups(10, 100)),
        ("test", lookups(20, 200)),
    ):
        if not (folder / f"{name}.jsonl").exists():
            write_examples(folder / f"{name}.jsonl", examples)
    model = {"answer": "select", "tokenizer": "frequent-words", "bias_scale": 10, "dropout": 0}
    given = {"encodings": ENCODING, "model": model, "recipe": {"cut_to_rows": [3, 4]}}
    config = tiny.config(**tiny.merge(given, changes))
    train, dev, test = (str(folder / f"{name}.jsonl") for name in ("train", "dev", "test"))
    config["experiments"]["a"]["data"] = {"train": train, "validation": dev, "test": {"t": test}}
    return config


@pytest.fixture(scope="module")
def learnt(tmp_path_factory):
    folder = tmp_path_factory.mktemp("selecting")
    recipe = {"steps": 80, "batch_size": 8, "validate_every": 80, "label_smoothing": 0}
    tiny.finish(plan := tiny.plan(folder / "study", on_files(folder, recipe=recipe)))
    (folder / "table.csv").write_text("Town,Mayor\nQuito,MUÑOZ\nOslo,Lae\nBern,Kruit\n")
    return folder, plan.folder.run(*plan.study.runs())


def test_it_learns_from_answers_alone_to_look_up_names_that_it_never_saw(learnt):
    found = tiny.lines(learnt[1] / "predictions/t.jsonl")
    for one, example in zip(found, lookups(20, 200), strict=True):
        assert (one["prediction"], one["operation"]) == (example.answers, "none")
        assert one["cells"] == [[example.selection.rows[0] + 1, 2]]


def test_no_prediction_depends_on_the_answers(learnt, cli):
    folder, run = learnt
    other = {"answers": ["Town"], "selection": Selection("count", 0, (0, 1))}
    write_examples(folder / "other.jsonl", (replace(one, **other) for one in lookups(20, 200)))
    cli("evaluate", run / "model", folder / "other.jsonl", "--out", folder / "out.jsonl")
    assert (folder / "out.jsonl").read_bytes() == (run / "predictions/t.jsonl").read_bytes()


def test_ask_marks_the_cells(learnt, cli):
    folder, run = learnt
    given = run / "model", folder / "table.csv", "Who leads quito?"
    assert cli("ask", *given).stdout == "MUÑOZ\n"
    found = json.loads(cli("ask", *given, "--json").stdout)
    assert found == tabenc.load(given[0]).select(*given[1:])
    assert (found["answers"], found["cells"], found["operation"]) == (["MUÑOZ"], [[1, 2]], "none")
    shown = cli("ask", *given, "--show").stdout
    assert "[MUÑOZ]" in shown and shown.count("[") == 1 and "Kruit" in shown
    assert "max_tokens" in cli("ask", *given, "--max-tokens=8", fails=True).stderr
    assert "131072" in cli("ask", *given, "--max-tokens=131073", fails=True).stderr
    shown = json.loads(
        cli("encode", ENCODING, *given[1:], "--tokenizer", given[0], "--json").stdout
    )
    assert shown["tokens"][3] == "<unk>" and shown["relations"][3][7] == 10 + 22


@pytest.mark.parametrize("tokenizer", ["subwords", "frequent-words"])
def test_a_stopped_run_ends_in_the_same_bits(tmp_path, monkeypatch, tokenizer):
    config = on_files(tmp_path, model={"tokenizer": tokenizer, "dropout": 0.1})
    plain, stopped = (tiny.plan(tmp_path / name, config) for name in ("plain", "stopped"))
    (run,) = plain.study.runs()
    tiny.train(plain, run)
    with monkeypatch.context() as patch, pytest.raises(Stopped):
        patch.setattr(Watch, "report", tiny.stop_at(6))
        tiny.train(stopped, run)
    tiny.train(stopped, run)
    found = (one.folder.run(run) / "model/model.safetensors" for one in (plain, stopped))
    assert len({path.read_bytes() for path in found}) == 1


@pytest.mark.parametrize("supervision", ["answers", "cells"])
def test_other_selections_retrain_only_a_run_that_was_told_them(tmp_path, supervision):
    config = on_files(tmp_path, recipe={"supervision": supervision, "steps": 1})
    (run,) = tiny.finish(tiny.plan(tmp_path / "study", config))
    corrected = (
        replace(one, selection=one.selection._replace(operation="maximum")) for one in lookups(60)
    )
    write_examples(tmp_path / "train.jsonl", corrected)
    due = State(tiny.plan(tmp_path / "study", config)).training_reason(run)
    assert bool(due) == (supervision == "cells")


def test_a_new_supervision_in_a_sweep_leaves_the_finished_runs(tmp_path):
    def plan(*supervisions):
        sweep = {"recipe.supervision": list(supervisions)}
        return tiny.plan(tmp_path / "study", on_files(tmp_path, recipe={"steps": 1}, sweep=sweep))

    (run,) = tiny.finish(plan("answers"))
    assert not State(plan("answers", "cells")).training_reason(run)


def test_a_run_that_starts_from_one_told_the_cells_was_told_them_too(tmp_path):
    config = on_files(tmp_path, recipe={"supervision": "cells"})
    later = on_files(tmp_path)["experiments"]["a"]
    config["experiments"] |= {"b": later | {"init_from": "a"}, "c": later}
    study = Study.check(config, "test")
    assert list(map(study.told_cells, study.runs())) == [True, True, False]
    config["experiments"]["b"]["model"] = later["model"] | {"bias_scale": 1}
    with pytest.raises(TabencError, match="bias_scale must be the same"):
        Study.check(config, "test")


def test_validation_takes_a_selected_number_in_any_spelling(learnt, tmp_path):
    table = Table(["Town", "Mayor"], [["Quito", "1,200"], ["Oslo", "7"], ["Bern", "8"]])
    asked = [Example(x, table, "Who leads Quito?", [x]) for x in ("1200.0", "1,200", "1201", "7")]
    write_examples(tmp_path / "dev.jsonl", asked)
    validation = Validation(model_io.load(learnt[1] / "model"), tmp_path / "dev.jsonl", beams=1)
    assert validation.accuracy(lambda _: None) == 50


def test_a_run_keeps_the_tokenizer_of_the_one_that_it_starts_from(tmp_path):
    config = on_files(tmp_path, recipe={"steps": 1, "cut_to_rows": None})
    config["experiments"]["b"] = config["experiments"]["a"] | {"init_from": "a"}
    config["experiments"]["b"]["data"] = tiny.experiment()["data"]
    runs = tiny.finish(plan := tiny.plan(tmp_path / "study", config))
    first, second = ((plan.folder.run(run) / "model/tokenizer.json").read_text() for run in runs)
    assert first == second and "leads" in second


def test_examples_that_tell_no_cells_stop_the_study_before_it_trains(tmp_path):
    write_examples(tmp_path / "train.jsonl", (replace(x, selection=None) for x in lookups(3)))
    with pytest.raises(TabencError, match=r"data\.train: recipe\.supervision"):
        tiny.plan(tmp_path / "study", on_files(tmp_path, recipe={"supervision": "cells"}))


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"recipe": {"supervision": "cells"}}, "only a model that selects"),
        ({"recipe": {"cut_to_rows": 3}}, "real tables"),
        ({"model": {"tokenizer": "frequent-words"}}, "cannot spell"),
        ({"model": {"tokenizer": "frequent-words", "answer": "select"}}, "with B1"),
        ({"model": {"tokenizer": "subwords", "scratch": None}}, "from scratch"),
        ({"model": {"answer": "select", "scratch": None}, "recipe": {"steps": 0}}, "be trained"),
        ({"model": {"max_tokens": 32769}}, "32768"),
    ],
)
def test_settings_that_cannot_work_are_refused(changes, cause):
    with pytest.raises(TabencError, match=cause):
        Study.check(tiny.config(**changes), "test")


def test_the_way_of_answering_is_a_factor_and_every_figure_names_the_supervision(tmp_path):
    config = tiny.config(
        encodings=["T0-M1-CPE-B0-E0", ENCODING],
        sweep={"model.answer": ["generate", "select"]},
        recipe={"supervision": "cells", "steps": 2},
    )
    tiny.finish(plan := tiny.plan(tmp_path, config))
    results.score(plan, "a")
    for job in (results.analyse, results.figures, results.report):
        job(plan)
    with plan.folder.scores.open() as file:
        found = {(x["answer"], x["told_cells"], x["reachable"]) for x in csv.DictReader(file)}
    assert found == {("generate", "False", "100"), ("select", "True", "100")}
    assert "answer" in set(tabenc.results(tmp_path).anova["term"])
    assert "told the cells" in " ".join((tmp_path / "figures/ranking.svg").read_text().split())
    claims = (tmp_path / "tables/claims.csv").read_text()
    assert "cannot judge it" in claims and "undecided" not in claims
    assert "right cells and operation" in plan.folder.methods.read_text()
