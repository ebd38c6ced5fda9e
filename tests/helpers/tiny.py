"""Small things that the tests of the model, of training and of the workflow share."""

import json
from pathlib import Path

from tabenc.config.load import merge
from tabenc.config.run import Model
from tabenc.core.table import Example, Table
from tabenc.encoding.grid import Encoding
from tabenc.training.watch import Stopped

ROOT = Path(__file__).resolve().parents[2]
SIZE = {"width": 16, "heads": 2, "encoder_layers": 2, "decoder_layers": 1, "feed_forward": 16}
TABLES = {"rows": [2, 3], "columns": [2, 3], "values": 30}
EXPERIMENT = {
    "encodings": ["T2-M3-TPE-B1-E1"],
    "data": {
        "train": {"synthetic": "train", **TABLES},
        "validation": {"synthetic": "validation", "n": 8, **TABLES},
        "test": {"in_domain": {"synthetic": "in_domain", "n": 8, **TABLES}},
    },
    "model": {"scratch": SIZE, "max_answer_tokens": 8, "dropout": 0.1},
    "recipe": {
        "steps": 12,
        "batch_size": 4,
        "learning_rate": 0.01,
        "validate_every": 4,
        "log_every": 3,
        "validation_beams": 1,
    },
}
EXAMPLE = Example(
    "one", Table(["c0", "c1", "c2"], [["1", "2 3", "4"], ["5", "6", "7 8 9"]]), "select c1", ["6"]
)


def experiment(**changes):
    return json.loads(json.dumps(merge(EXPERIMENT, changes)))


def config(**changes):
    """A study of one experiment, named `a`, with these changes to it."""
    return {
        "device": "cpu",
        "execution": {"threads": 1},
        "experiments": {"a": experiment(**changes)},
    }


def model(encoding, seed=0, **settings):
    """Untrained, with a bias that is not zero."""
    import torch

    from tabenc.models import model_io

    torch.manual_seed(seed)
    given = merge({"scratch": SIZE, "max_answer_tokens": 6}, settings)
    built = model_io.build(Encoding.parse(encoding), Model.check(given, "test")).eval()
    if built.structure.bias is not None:
        built.structure.bias.data.normal_()
    return built


def batch(model, *examples):
    import torch

    from tabenc.tokens.reader import pad_targets

    reader = model.reader
    tokens = reader.pad([reader.input(example) for example in examples])
    labels = pad_targets([reader.target(example) for example in examples])
    return torch.from_numpy(tokens), torch.from_numpy(labels)


def plan(folder, settings):
    """A study in `folder` whose results are selected, and whose data is generated and checked."""
    from tabenc.config.folder import Folder
    from tabenc.pipeline.plan import Plan

    prepare(made := Plan.make(settings, Path("tiny.yaml"), Folder(folder)))
    return made


def prepare(plan):
    """The jobs that come before any training."""
    from tabenc.pipeline.jobs.check import check
    from tabenc.pipeline.jobs.data import generate

    select(plan)
    for step in plan.steps():
        stage, *names = step.name
        if stage in ("generate", "check") and step.stale_reason():
            (check if stage == "check" else generate)(plan, *names)
    plan.folder.ready.touch()


def finish(plan):
    """Do what a start would, up to the predictions. Returns the runs that had to be trained."""
    from tabenc.pipeline.state import State

    prepare(plan)
    trained = []
    for run in plan.study.runs():
        if State(plan).training_reason(run):
            trained.append(run)
            train(plan, run)
        if State(plan).evaluation_reason(run):
            evaluate(plan, run)
        assert State(plan).shows_evaluation(run)
    return trained


def select(plan):
    """The job that a start begins with."""
    from tabenc.pipeline.jobs.select import select

    select(plan)


def train(plan, run):
    from tabenc.pipeline.jobs.train import train

    train(plan, run)


def evaluate(plan, run):
    from tabenc.pipeline.jobs.evaluate import evaluate

    evaluate(plan, run)


def lines(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def stop_at(last):
    """In the place of `Watch.report`: a signal that arrives at that step."""

    def report(self, step, steps, folder):
        if step == last:
            raise Stopped

    return report
