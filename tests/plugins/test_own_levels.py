"""A user's own layout, positions, relations and embeddings."""

import csv

import decoders
import pytest
import tiny
import torch
from extensions import forget

from tabenc.analysis.analyse import analyse
from tabenc.core.errors import TabencError
from tabenc.encoding.coordinates import Coordinates
from tabenc.encoding.grid import Encoding, grid
from tabenc.figures.render import draw
from tabenc.models import model_io
from tabenc.plugins import load
from tabenc.scoring.score_runs import score_experiment

FILE = """\
from tabenc.extend import *

def by_column(table):
    for col, name in enumerate(table.header, 1):
        yield name, Role.TEXT, 0, col
        yield ":", Role.COLUMN, 0, col
        for row, cells in enumerate(table.rows, 1):
            yield cells[col - 1], Role.TEXT, row, col

def row_above(a, b):
    return b.in_table & (b.row == a.row - 1)

layout("TCOL", by_column)
positions("XPE", lambda tokens: 700 * tokens.row + tokens.col)
relations("B2", same_cell, same_column, row_above)
embeddings("E2", lambda token: token.col, lambda token: token.row % 2 == 1)
"""
OWN = {"T": "TCOL", "PE": "XPE", "B": "B2", "E": "E2"}
ENCODING = "TCOL-M1-XPE-B2-E2"


@pytest.fixture
def run(tmp_path):
    def run(text):
        (tmp_path / "mine.py").write_text(text)
        return load([tmp_path / "mine.py"])

    yield run
    forget()


def test_they_join_the_grid(run):
    assert set(run(FILE)) == {"layout TCOL", "positions XPE", "relations B2", "embeddings E2"}
    assert len(grid()) == (3 * 4 + 7) * 3 * 3 * 3
    forget()
    assert len(grid()) == 120


def test_the_model_is_given_what_they_say(run):
    run(FILE)
    reader = tiny.model(ENCODING).reader
    ids, positions, roles, rows, cols, *_ = read = reader.input(tiny.EXAMPLE).tokens
    assert reader.tokenizer.text(ids.tolist()) == " select c1 c0 : 1 5 c1 : 2 3 6 c2 : 4 7 8 9"
    assert positions.tolist() == [700 * row + col for row, col in zip(rows, cols, strict=True)]

    def relation(a, b):
        if roles[a] > 1 and roles[b] > 1 and cols[a] == cols[b]:
            return 1 if rows[a] == rows[b] else 2
        return 3 if roles[b] > 1 and rows[b] == rows[a] - 1 else 0

    expected = [[relation(a, b) for b in range(len(ids))] for a in range(len(ids))]
    for planes in (read[2:5], torch.from_numpy(read[2:5])):
        assert reader.encoding.relations.number(*Coordinates(*planes).pairs()).tolist() == expected


@pytest.mark.parametrize("kernel", ["auto", "sparse"])
@pytest.mark.parametrize("kind", ["bart", "llama"])
def test_each_acts_and_learns(run, tmp_path, kind, kernel):
    run(FILE)
    settings = {}
    if kind == "llama":
        decoders.saved(kind, tmp_path / kind)
        settings = {"scratch": None, "backbone": str(tmp_path / kind)}
    model = tiny.model(ENCODING.replace("M1", "M0"), **settings).train()
    model.kernel = kernel
    model.loss(*tiny.batch(model, tiny.EXAMPLE), 0).backward()
    structure = model.structure
    assert structure.bias.shape[-1] == 4 and (structure.bias.grad[0] != 0).all()
    used = [
        one.grad.any(1).nonzero().flatten().tolist() for one in (structure.own1, structure.own2)
    ]
    assert [set(one) - {0} for one in used] == [{1, 2, 3}, {1}]


EDITS = {
    "layout TCOL": ('":"', '"="'),
    "positions XPE": ("700", "70"),
    "relations B2": ("a.row - 1", "a.row - 2"),
    "embeddings E2": ("% 2", "% 3"),
}


@pytest.mark.parametrize("item", EDITS)
def test_an_edit_reruns_its_runs_and_is_noticed_by_a_saved_model(run, tmp_path, item):
    names = [ENCODING, "TAPAS"]
    settings = tiny.config(encodings=names) | {"extensions": [str(tmp_path / "mine.py")]}

    def bases():
        plan = tiny.plan(tmp_path / "study", settings)
        return list(map(plan.training, plan.study.runs()))

    run(FILE)
    before, model = bases(), tiny.model(ENCODING)
    model_io.save(model, tmp_path / "model")
    batch = tiny.batch(model, tiny.EXAMPLE)
    assert torch.equal(model_io.load(tmp_path / "model")(*batch), model(*batch))
    run(FILE.replace(*EDITS[item]))
    after = bases()
    assert after[0]["code"][item] != before[0]["code"][item]
    assert after[1] == before[1]
    with pytest.raises(TabencError, match=f"another definition of the {item}"):
        model_io.load(tmp_path / "model")
    forget()
    with pytest.raises(TabencError, match="uses the layout TCOL; name its file"):
        model_io.load(tmp_path / "model")


@pytest.mark.workflow
def test_they_appear_in_the_anova_and_the_figures(run, tmp_path):
    run(FILE)
    base = Encoding.parse("TAPAS").levels
    names = [ENCODING, "TAPAS", *("-".join((base | {f: own}).values()) for f, own in OWN.items())]
    settings = tiny.config(encodings=[*names, "T0-M1-TPE-B0-E1"], recipe={"steps": 1})
    settings |= {"extensions": [str(tmp_path / "mine.py")], "analysis": {"terms": "main"}}
    plan = tiny.plan(tmp_path / "study", settings)
    for one in plan.study.runs():
        tiny.train(plan, one)
        tiny.evaluate(plan, one)
    score_experiment(plan.study, plan.folder, "a", plan.study.runs(), plan.folder.scoring("a"))
    analyse(plan.study, plan.folder)
    draw(plan.study, plan.folder)
    with plan.folder.anova.open() as file:
        assert {row["term"] for row in csv.DictReader(file) if row["df"] == "1"} >= set(OWN)
    figures = {path.stem: path.read_text() for path in plan.folder.figures.glob("*.svg")}
    differences = figures["figure2_differences"] + figures["figure5_differences"]
    for level in OWN.values():
        assert level in figures["table3_grid"] and level in differences
    assert "TCOL" in figures["figure9_tokens"] and "XPE" in figures["figure9_tokens"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"TCOL"', '"COL"', "line 13: a layout's name is T and"),
        ('"TCOL"', '"TMD"', "TMD is built in"),
        ('"XPE"', '"X"', "and then PE"),
        ("name, Role.TEXT, 0, col", "name", r"layout TCOL: 'r0c1': a span is \(text, role"),
        ("Role.COLUMN, 0", "Role.GLOBAL, 0", "its role is one of"),
        ("Role.COLUMN, 0", "Role.ROW, 0", "its column must be 0"),
        ("table.rows, 1", "table.rows", "row 1, column 1 was given row 0"),
        ("table.rows, 1", "table.rows[:2], 1", "no Role.TEXT for row 3, column 1"),
        ("table.header, 1", "table.header if table.rows else [], 1", "for a table with no rows"),
        ("cells[col - 1]", "cells[col]", "line 8: layout TCOL: IndexError"),
        ("by_column)", "by_column, marks_every_scope=True)", "writes no Role.TABLE"),
        ("700 * tokens.row +", "tokens.row -", "positions XPE: it returns -4, outside"),
        ("700 * tokens.row", "tokens.row / 2", "whole numbers"),
        ("700 * tokens.row + tokens.col", "tokens.row[1:]", "a position for each"),
        ("same_cell, same_column", "same_column, same_cell", "piece 2 holds only where"),
        ("b.in_table & (b.row == a.row - 1)", "a.row - b.row", "line 10: .*returns booleans"),
        ("token: token.col", "token: token.col - 1", "embeddings E2: it returns -1"),
        ("token: token.col", "token: 3", "a number for each token"),
        ("token: token.col", "token: token.col.cumsum()", "cannot use .cumsum"),
    ],
)
def test_a_wrong_one_is_refused_at_once(run, old, new, message):
    with pytest.raises(TabencError, match=message):
        run(FILE.replace(old, new))
    assert len(grid()) == 120


def test_one_that_fails_only_on_the_studys_tables_stops_the_check(run, tmp_path):
    run(FILE.replace("token: token.col", "token: 10 - token.row"))
    settings = tiny.config(encodings=["T0-M0-TPE-B0-E2", "TAPAS"], data={"train": {"rows": [12]}})
    with pytest.raises(TabencError, match="embeddings E2 give -2"):
        tiny.plan(tmp_path / "study", settings | {"extensions": [str(tmp_path / "mine.py")]})
