"""A model that selects cells: against stock encoders, and against trying every selection."""

import math
from dataclasses import replace
from itertools import chain, combinations

import backbones
import numpy as np
import pytest
import tiny
import torch
from transformers import AutoModel

from tabenc.config.run import Model
from tabenc.core.errors import TabencError
from tabenc.core.table import OPERATIONS, Example, Selection, Table
from tabenc.encoding.grid import Encoding
from tabenc.models import model_io
from tabenc.models.predict import predict_all
from tabenc.models.selecting import Logits
from tabenc.tokens.reader import pad_targets

TABLE = Table(["c0", "c1"], [["Ab cd", "7"], ["", "2"], ["ab CD", "5"], ["9", "2"]])
FILLED = [(row, col) for row in range(4) for col in range(2) if TABLE.rows[row][col]]


def asked(*answers, selection=None):
    return Example("one", TABLE, "select c1", list(answers), selection=selection)


def pretrained(folder, encoding="T0-M0-TPE-B0-E0", **settings):
    torch.manual_seed(0)
    given = Model(backbone=str(folder), answer="select", **settings)
    return model_io.build(Encoding.parse(encoding), given).eval()


def batch(model, *examples):
    inputs = list(map(model.reader.input, examples))
    labels = [target.labels for target in map(model.target, examples, inputs)]
    padded = pad_targets(labels, max(map(len, labels)) + 7)  # as a GPU's batch is
    return torch.from_numpy(model.reader.pad(inputs)), torch.from_numpy(padded)


@pytest.mark.parametrize("kind", [*backbones.CONFIGS, *backbones.ENCODERS])
def test_with_no_structure_the_encoder_is_the_stock_one_and_survives_saving(kind, tmp_path):
    backbones.saved(kind, tmp_path)
    stock, model = AutoModel.from_pretrained(tmp_path).eval(), pretrained(tmp_path)
    stock = stock.get_encoder() if kind in backbones.CONFIGS else stock
    model.structure.segment.data.zero_()
    examples = [asked(), replace(asked(), table=Table(["c0"], [["1"]]))]
    tokens, _ = batch(model, *examples)
    states = model.encode(tokens).padded().states
    for found, one in zip(states, map(model.reader.input, examples), strict=True):
        given = {"input_ids": torch.tensor(one.tokens[:1])}
        if kind == "bert":
            given["token_type_ids"] = torch.tensor(one.coordinates.in_table[None]).long()
        torch.testing.assert_close(found[: len(one)], stock(**given).last_hidden_state[0])

    for lora in (None, {"rank": 2}):
        model = pretrained(tmp_path, "T2-M1-CPE-BMATCH-E1", lora=lora, bias_scale=3)
        for parameter in (one for one in model.parameters() if one.requires_grad):
            parameter.data += torch.randn_like(parameter) / 10
        model_io.save(model, saved := tmp_path / f"saved-{bool(lora)}")
        tokens, _ = batch(model, *examples)
        torch.testing.assert_close(model_io.load(saved)(tokens), model(tokens))


def by_cell(model, example):
    """The logit of each cell, found through the manual's rule: its first token."""
    given = model.reader.input(example)
    logits, places = model(batch(model, example)[0]), given.tokens[2:5].T.tolist()
    cells = {(r, c): logits.cells[0, places.index([2, r + 1, c + 1])].item() for r, c in FILLED}
    assert logits.cells.isfinite().sum() == len(FILLED)
    return cells, logits.operations[0].log_softmax(0).tolist(), logits.nothing.item()


def in_column(column, rows, least, most=None):
    picks = chain(*(combinations(rows, n) for n in range(least, (most or least) + 1)))
    return [{(row, column) for row in pick} for pick in picks]


WAYS = [  # an example, and for each of its ways the operation and every selection
    (asked("ab cd"), [("none", in_column(0, [0, 2], 1))]),
    (asked("2", "7"), [("none", [{(0, 1), (1, 1)}, {(0, 1), (3, 1)}])]),
    (asked(), [("none", [set()])]),
    (asked("0"), [("count", [set()])]),
    (asked("3"), [("count", in_column(0, [0, 2, 3], 3)), ("count", in_column(1, range(4), 3))]),
    (asked("12"), [("sum", [{(0, 1), (2, 1)}])]),
    (
        asked("5"),
        [
            *((name, [{(2, 1)}]) for name in ("none", "sum", "average")),
            ("minimum", [{(2, 1)}, {(2, 1), (0, 1)}]),
            ("maximum", [{(2, 1), *more} for more in in_column(1, [1, 3], 0, 2)]),
        ],
    ),
    (asked("5", selection=Selection("maximum", 1, (1, 2))), [("maximum", [{(1, 1), (2, 1)}])]),
    (asked("nowhere"), []),
]


@pytest.mark.parametrize("markers", ["T0", "T2"])
def test_the_loss_is_that_of_each_ways_likeliest_selection(markers):
    model = tiny.model(f"{markers}-M1-TPE-BMATCH-E0", answer="select")
    cells = by_cell(model, asked())[0]
    model.cell_head.bias.data -= np.median(list(cells.values())) + 1e-3  # half are likely
    cells, operations, nothing = by_cell(model, asked())

    def probability(chosen):
        return math.prod(1 / (1 + math.exp(-z if at in chosen else z)) for at, z in cells.items())

    expected = []
    for example, ways in WAYS:
        right = sum(
            math.exp(operations[OPERATIONS.index(name)] - 0.25 * (name != "none"))
            * max(map(probability, selections))
            for name, selections in ways
        )
        none = probability(set()) * math.exp(nothing)
        is_empty = none / (none + 1 - probability(set()))
        right *= 1 - is_empty if example.answers else is_empty
        expected.append(-math.log(right) if ways else 0)
        assert model.target(example, model.reader.input(example)).cut == (not ways)
        assert model.loss(*batch(model, example), 0).item() == pytest.approx(expected[-1], abs=1e-4)
    loss = model.loss(*batch(model, *(example for example, _ in WAYS)), 0)
    assert loss.item() == pytest.approx(sum(expected), abs=1e-3)
    loss.backward()
    assert all(one.grad.isfinite().all() for one in model.parameters())


def test_a_row_that_was_dropped_is_no_target():
    model = tiny.model("T0-M1-TPE-B0-E0", answer="select", scratch={}, max_tokens=8)
    table = Table(["c0"], [["11"], ["12"], ["13"], ["14"]])
    for answer, is_cut in (("13", False), ("14", True)):
        told = Selection("none", 0, (int(answer) - 11,))
        for selection in (None, told):
            example = Example("", table, "select c0", [answer], selection=selection)
            assert model.target(example, model.reader.input(example)).cut == is_cut


@pytest.mark.parametrize(
    ("logits", "operation", "nothing", "answers", "cells"),
    [
        ({(0, 0): 1, (2, 0): 2, (1, 1): 2.5}, "none", 0, ["Ab cd", "ab CD"], [[1, 1], [3, 1]]),
        ({(0, 1): 1, (2, 1): 2}, "sum", 0, ["12"], [[1, 2], [3, 2]]),
        ({(0, 0): 1}, "maximum", 0, ["Ab cd"], [[1, 1]]),
        ({(2, 1): -1}, "none", 0, [], []),
        ({(2, 1): -1}, "none", -2, ["5"], [[3, 2]]),
        ({(2, 1): -1}, "count", -2, ["0"], []),
        ({(2, 0): -0.5, (2, 1): -0.25}, "count", 0, ["1"], [[3, 2]]),
    ],
)
def test_the_answer_is_the_likeliest_selection(logits, operation, nothing, answers, cells):
    model = tiny.model("T0-M1-TPE-B0-E0", answer="select")
    given = model.reader.input(asked())
    by_token = [logits.get((row - 1, col - 1), -9.0) for row, col in given.tokens[3:5].T]
    chosen = [float(name == operation) for name in OPERATIONS]
    model.forward = lambda _: Logits(*(torch.tensor([x]) for x in (by_token, chosen, nothing)))
    (found,) = predict_all(model, [given], 1)
    expected = [1 / (1 + math.exp(-logits[row - 1, col - 1])) for row, col in cells]
    assert found.values == answers
    assert found.details == {
        "operation": "none" if answers == ["Ab cd"] else operation,  # text has no maximum
        "cells": cells,
        "probabilities": pytest.approx(expected, abs=1e-4),
    }


def test_a_backbone_that_cannot_answer_in_that_way_is_refused(llama, tmp_path):
    backbones.saved("bert", tmp_path)
    with pytest.raises(TabencError, match="answer to select"):
        model_io.build(Encoding.parse("TAPAS"), Model(backbone=str(tmp_path)))
    with pytest.raises(TabencError, match="only an encoder"):
        pretrained(llama)
