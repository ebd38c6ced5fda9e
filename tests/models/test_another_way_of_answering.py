"""A model that generates no token is trained, validated, stored and tested by the same code."""

import backbones
import tiny
import torch
from torch.nn.functional import cross_entropy

import tabenc
from tabenc.core.files import read_json
from tabenc.data.examples import read_examples
from tabenc.models import pretrained
from tabenc.models.backbones.bart import TableBart
from tabenc.models.model import Prediction, TableModel, Target

TABLES = {"rows": [2, 3], "columns": [1], "values": 1000, "templates": ["select"]}


class CountsRows(TableModel):
    """It guesses how many values the answer has, and gives that many of the first column."""

    stock, dropouts = TableBart.stock, TableBart.dropouts

    def __init__(self, backbone, reader):
        super().__init__(backbone, reader, embedding_std=0.1)
        self.by_rows = torch.nn.Embedding(4, 4)

    def target(self, example):
        return Target([len(example.answers)], cut=False)

    def loss(self, tokens, labels, smoothing):
        return cross_entropy(self.by_rows(tokens[3].amax(1)), labels[:, 0], reduction="sum")

    def predict(self, inputs, beams):
        counts = self.by_rows(torch.from_numpy(self.reader.pad(inputs))[3].amax(1)).argmax(1)
        return [
            Prediction([row[0] for row in one.table.rows[:count]], False, {"count": count})
            for one, count in zip(inputs, counts.tolist(), strict=True)
        ]


def test_a_run_needs_only_targets_a_loss_and_predictions(tmp_path, monkeypatch):
    backbones.saved("bart", tmp_path / "bart")
    monkeypatch.setitem(pretrained.BACKBONES, "bart", CountsRows)
    config = tiny.config(
        data={"train": TABLES, "validation": TABLES, "test": {"in_domain": TABLES}},
        model={"scratch": None, "backbone": str(tmp_path / "bart")},
        recipe={"learning_rate": 1.0},
    )
    plan = tiny.plan(tmp_path / "study", config)
    (run,) = plan.study.runs()
    tiny.train(plan, run)
    tiny.evaluate(plan, run)

    assert read_json(plan.folder.run(run) / "run.json")["best_accuracy"] == 100
    examples = read_examples(plan.folder.test_set("a", "in_domain"))
    stored = tiny.lines(plan.folder.predictions(run, "in_domain"))
    assert [(one["prediction"], one["count"]) for one in stored] == [
        (one.answers, len(one.answers)) for one in examples
    ]
    model = tabenc.load(plan.folder.run(run) / "model")
    assert model.ask({"c0": ["5", "8", "2"]}, "select c0") == ["5", "8", "2"]
