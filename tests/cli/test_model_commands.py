"""One model from the command line: train, evaluate, score and ask."""

import json
import re
from unittest import mock

import pytest
from memorised import TRAIN, train_in

from tabenc.attention.cpu.blockwise import BlockwiseAttention
from tabenc.core.files import read_json


@pytest.fixture(scope="module")
def folder(tmp_path_factory, cli):
    return train_in(tmp_path_factory.mktemp("memorised"), cli)


def test_train_evaluate_and_score(folder, cli):
    assert read_json(folder / "run/run.json")["best_accuracy"] == 100
    cli("evaluate", "moved", "own.jsonl", "--out=predictions.jsonl", cwd=folder)
    printed = cli("score", "own.jsonl", "predictions.jsonl", "--json", cwd=folder).stdout
    scored = json.loads(printed)
    assert (scored["accuracy"], scored["n"]) == (100, 3)


def test_train_takes_no_more_threads_than_the_config_gives(folder):
    assert read_json(folder / "run/run.json")["hardware"]["threads"] == 1


def test_train_keeps_what_is_in_its_way(folder, cli):
    other = cli(*TRAIN, "--set=recipe.steps=5", cwd=folder, fails=True)
    assert re.search(r"recipe\.steps\b.*\b150\b.*\b5\b", other.stderr)
    before = sorted((folder / "moved").iterdir())
    assert "moved" in cli(*TRAIN, "--out=moved", cwd=folder, fails=True).stderr
    assert sorted((folder / "moved").iterdir()) == before


def test_ask_gives_cells_as_they_were_typed(folder, cli):
    assert cli("ask", "moved", "table.csv", "SELECT C0", cwd=folder).stdout == "Ab\nCd\n"


@pytest.mark.parametrize("attention", ["auto", "sparse"])
@pytest.mark.parametrize("command", ["ask moved table.csv 1", "evaluate moved own.jsonl --out=p"])
def test_attention_can_be_chosen_outside_a_study(folder, cli, command, attention):
    work = BlockwiseAttention.work
    with mock.patch.object(BlockwiseAttention, "work", autospec=True, side_effect=work) as sparse:
        cli(*command.split(), "--device=cpu", f"--attention={attention}", cwd=folder)
    assert sparse.called == (attention == "sparse")
