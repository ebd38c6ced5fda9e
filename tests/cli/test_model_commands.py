"""One model from the command line and from Python: train, evaluate, score and ask."""

import json
import shutil
from unittest import mock

import pandas as pd
import pytest
import tiny
import yaml
from typer.testing import CliRunner

import tabenc as library
from tabenc.attention.cpu.blockwise import BlockwiseAttention
from tabenc.cli import app
from tabenc.core.files import read_json, write_json

TABLE = {"header": ["C0", "C1"], "rows": [["Ab", "007"], ["Cd", "12"]]}
ANSWERS = {"select c0": ["Ab", "Cd"], "select c1": ["007", "12"], "1": ["12"]}
TRAIN = ["train", "T2-M1-TPE-B1-E1", "--configfile=tiny.yaml", "--out=run", "--device=cpu"]
TRAIN += ["--train=own.jsonl", "--validation=own.jsonl"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory, tabenc):
    """Holds a model that has learnt three questions by heart, and has been moved."""
    folder = tmp_path_factory.mktemp("commands")
    recipe = {"steps": 150, "batch_size": 3, "validate_every": 150}
    model = {"dropout": 0, "max_answer_tokens": 12, "max_tokens": 64}
    (folder / "tiny.yaml").write_text(yaml.safe_dump(tiny.config(recipe=recipe, model=model)))
    (folder / "table.csv").write_text("\ufeffC0;C1\r\n\r\nAb;007\r\nCd;12\r\n")
    examples = ({"id": q, "table": TABLE, "question": q, "answers": a} for q, a in ANSWERS.items())
    (folder / "own.jsonl").write_text("\n".join(map(json.dumps, examples)))
    with mock.patch.dict("os.environ", OMP_NUM_THREADS="2"):
        printed = tabenc(*TRAIN, cwd=folder).stdout.strip()
    shutil.move(folder / printed, folder / "moved")
    return folder


def test_train_evaluate_and_score(folder, tabenc):
    assert read_json(folder / "run/run.json")["best_accuracy"] == 100
    tabenc("evaluate", "moved", "own.jsonl", "--out=predictions.jsonl", cwd=folder)
    printed = tabenc("score", "own.jsonl", "predictions.jsonl", "--json", cwd=folder).stdout
    scored = json.loads(printed)
    assert (scored["accuracy"], scored["n"]) == (100, 3)


def test_train_takes_no_more_threads_than_the_config_gives(folder):
    assert read_json(folder / "run/run.json")["hardware"]["threads"] == 1


def test_train_keeps_what_is_in_its_way(folder, tabenc):
    other = tabenc(*TRAIN, "--set=recipe.steps=5", cwd=folder, fails=True)
    assert "recipe.steps changed from 150 to 5" in other.stderr
    assert "holds other files" in tabenc(*TRAIN, "--out=moved", cwd=folder, fails=True).stderr


def test_ask_gives_cells_as_they_were_typed(folder, tabenc):
    assert tabenc("ask", "moved", "table.csv", "SELECT C0", cwd=folder).stdout == "Ab\nCd\n"


def test_a_dataframe_and_one_question_or_many(folder):
    frame = pd.DataFrame(TABLE["rows"], columns=TABLE["header"], index=[9, 4])
    model = library.load(folder / "moved", device="cpu")
    assert model.ask(frame, "select c1") == ["007", "12"]
    assert model.ask(frame, list(ANSWERS)) == list(ANSWERS.values())


@pytest.mark.parametrize("attention", ["auto", "sparse"])
@pytest.mark.parametrize("command", ["ask moved table.csv 1", "evaluate moved own.jsonl --out=p"])
def test_attention_can_be_chosen_outside_a_study(folder, monkeypatch, command, attention):
    monkeypatch.chdir(folder)
    work = BlockwiseAttention.work
    with mock.patch.object(BlockwiseAttention, "work", autospec=True, side_effect=work) as sparse:
        result = CliRunner().invoke(app, f"{command} --device=cpu --attention={attention}")
    assert result.exit_code == 0 and sparse.called == (attention == "sparse")


def test_sparse_attention_gives_the_same_answers(folder):
    model = library.load(folder / "moved", attention="sparse")
    assert model.ask(TABLE, list(ANSWERS)) == list(ANSWERS.values())
    with pytest.raises(library.TabencError, match=r"'dense' or 'sparse' \(found 'quick'"):
        library.load(folder / "moved", attention="quick")


def test_an_answer_that_is_cut_says_so(folder, tmp_path, caplog):
    brief = shutil.copytree(folder / "moved", tmp_path / "brief")
    described = read_json(brief / "config.json")
    described["settings"]["max_answer_tokens"] = 4
    write_json(brief / "config.json", described)
    assert library.load(brief).ask(TABLE, ["1", "select c0"], beams=1) == [["12"], ["Ab"]]
    assert "1 of 2 answers reached the 4 tokens" in caplog.text


def test_a_long_table_is_refused_unless_rows_may_be_dropped(folder, caplog):
    long = TABLE | {"rows": TABLE["rows"] * 50}
    with pytest.raises(library.TabencError, match="max_tokens is 64"):
        library.load(folder / "moved").ask(long, "1")
    dropping = library.load(folder / "moved", overflow="drop_rows")
    dropping.ask(long, "1")
    assert "of 100 rows were dropped" in caplog.text
    with pytest.raises(library.TabencError, match=r"the question \(99 tokens\)"):
        dropping.ask(TABLE, "1 " * 99)
    caplog.clear()
    library.load(folder / "moved", max_tokens=2000).ask(long, "1")
    assert "dropped" not in caplog.text
