"""What each stage with a version computes, on inputs that no order of random draws can change.

    python tests/released/stage_numbers.py PUBLIC_DATA

records them in numbers.json, for the stages whose version has been raised.
"""

import gzip
import hashlib
import json
import sys
import tempfile
import zlib
from pathlib import Path
from typing import get_args

import numpy as np
import torch

from tabenc.config.execution import Execution
from tabenc.config.run import Model, Recipe
from tabenc.config.sources import Archive, Dataset, File, Synthetic, SyntheticSet
from tabenc.config.spec import RunSpec
from tabenc.data.prepare import prepare
from tabenc.data.synthetic import Generator
from tabenc.encoding.grid import Encoding
from tabenc.models import store
from tabenc.models.answer import answer
from tabenc.training.batches import Batches
from tabenc.training.tuned import step_for

RECORDED = Path(__file__).with_name("numbers.json")
ARCHIVES = {"wikisql": "wikisql/data.tar.bz2", "wtq": "wtq/WikiTableQuestions.zip"}
# Between them they have every level of every factor.
ENCODINGS = ["T0-M0-CPE-B0-E0", "T1-M1-TPE-B1-E1", "T0-M2-TPE-B0-E1", "T1-M3-CPE-B1-E0"]
ENCODINGS += ["T2-M4-TPE-B1-E1", "T2-M5-CPE-B0-E1", "T2-M6-TPE-B1-E0"]
SIZE = {"width": 32, "heads": 2, "encoder_layers": 2, "decoder_layers": 1, "feed_forward": 32}
SETTINGS = Model(scratch=SIZE, max_answer_tokens=6)
TABLES = {"rows": (2, 3), "columns": (2, 3), "values": 30}


def checksum(source, archive=None):
    with tempfile.TemporaryDirectory() as folder:
        prepare(source, out := Path(folder, "examples.jsonl.gz"), archive)
        return hashlib.sha256(gzip.decompress(out.read_bytes())).hexdigest()[:16]


def own_file(**settings):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "table.csv").write_text('Title\n\nC0;C1\n007;"a;b"\n1.50;\n3;x\n')
        example = {"table": "table.csv", "question": "SELECT C0 FROM w LIMIT 1", "answers": ["007"]}
        lines = (json.dumps(example | {"id": str(number)}) + "\n" for number in range(9))
        (file := Path(folder, "own.jsonl")).write_text("".join(lines))
        return checksum(File(file=file, **settings))


def fixed_model(encoding):
    model = store.build(Encoding.parse(encoding), SETTINGS)
    for name, parameter in model.named_parameters():
        draws = np.random.RandomState(zlib.crc32(name.encode())).normal(0, 0.3, parameter.shape)
        parameter.data.copy_(torch.from_numpy(draws + ("norm.weight" in name)))
    return model


def losses(encoding):
    model, recipe = fixed_model(encoding), Recipe(steps=6, warmup_steps=2, learning_rate=0.01)
    stream = Synthetic(synthetic="train", **TABLES)
    spec = RunSpec(
        encoding=encoding, seed=0, model=SETTINGS, recipe=recipe, train=stream, validation=Path()
    )
    step, batches, sums = (
        step_for(model.train(), recipe, Execution()),
        Batches(spec, model.reader, False),
        [0],
    )
    for number in range(recipe.steps):
        step(batches[number].parts, number)
        sums.append(step.loss_sum.item())
    return np.diff(sums).round(5).tolist()


def initial_spreads():
    """The standard deviation of each large matrix of a new model."""
    torch.manual_seed(0)
    weights = store.build(Encoding.parse("TAPAS"), SETTINGS).named_parameters()
    return {name: round(one.std().item(), 4) for name, one in weights if one.numel() >= 1024}


def predictions(encoding):
    model = fixed_model(encoding)
    examples = Generator(Synthetic(synthetic="in_domain", n=3, **TABLES))
    return [one.values for one in answer(model, list(map(model.reader.input, examples)), beams=3)]


def of_stage(name, public_data=None):
    if name == "synthetic":
        return {one: checksum(Synthetic(synthetic=one, n=40)) for one in get_args(SyntheticSet)}
    if name == "file":
        return [own_file(), own_file(n=4)]
    if name == "shuffle":
        return [own_file(shuffle="rows"), own_file(shuffle="columns")]
    if name == "train":
        return {"losses": {one: losses(one) for one in ENCODINGS}, "spreads": initial_spreads()}
    if name == "evaluate":
        return {one: predictions(one) for one in ENCODINGS}
    archive = Archive(location=str(public_data / ARCHIVES[name]))
    return checksum(Dataset(dataset=name, split="dev"), archive)


if __name__ == "__main__":
    from tabenc.pipeline.identity.code import STAGES

    recorded = json.loads(RECORDED.read_text())
    for name, stage in STAGES.items():
        if stage.version != recorded.get(name, {}).get("version"):
            recorded[name] = {
                "version": stage.version,
                "numbers": of_stage(name, Path(sys.argv[1])),
            }
    RECORDED.write_text(json.dumps(recorded, indent=1) + "\n")
