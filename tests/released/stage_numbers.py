"""What each stage with a version computes, on inputs that no order of random draws can change.

    PYTHONPATH=tests/helpers python tests/released/stage_numbers.py PUBLIC_DATA

records them in numbers.json, for the stages whose version has been raised. It also adds those
of a new level or backbone, once that is among `CASES`.
"""

import gzip
import hashlib
import json
import re
import sys
import tempfile
import zlib
from pathlib import Path
from typing import get_args

import backbones
import decoders
import numpy as np
import torch

from tabenc.config.execution import Execution
from tabenc.config.load import merge
from tabenc.config.run import Model, Recipe
from tabenc.config.sources import Archive, Dataset, File, Synthetic, SyntheticSet
from tabenc.config.spec import RunSpec
from tabenc.data.prepare import prepare
from tabenc.data.synthetic import Generator
from tabenc.encoding.grid import Encoding
from tabenc.encoding.relations import MATCHING
from tabenc.models import model_io
from tabenc.models.predict import predict_all
from tabenc.models.pretrained import BACKBONES, SELECTING
from tabenc.training.batches import Batches
from tabenc.training.cuda_graphs import step_for

RECORDED = Path(__file__).with_name("numbers.json")
ARCHIVES = {"wikisql": "wikisql/data.tar.bz2", "wtq": "wtq/WikiTableQuestions.zip"}
SOURCES = ["synthetic", "file", "shuffle", *ARCHIVES]
# Between them they have every level of every factor.
ENCODINGS = ["T0-M0-CPE-B0-E0", "T1-M1-TPE-B1-E1", "T0-M2-TPE-B0-E1", "T1-M3-CPE-B1-E0"]
ENCODINGS += ["T2-M4-TPE-B1-E1", "T2-M5-CPE-B0-E1", "T2-M6-TPE-B1-E0"]
ENCODINGS += ["TMD-M0-RPE-B0-E0", "THTML-M1-TPE-B1-E0", "TJSON-M3-RPE-B0-E1", "TCSV-M2-CPE-B1-E1"]
# An encoding, which may be followed by a kind of backbone and the names of `OPTIONS`.
OPTIONS = {"lora": {"lora": {"rank": 2}}, "causal": {"prefix": "causal"}}
OPTIONS |= {"select": {"answer": "select"}}
CASES = [*ENCODINGS, *(f"T2-M1-RPE-B1-E1 {kind}" for kind in BACKBONES)]
CASES += ["T1-M3-TPE-B1-E1 t5 lora", "TMD-M3-TPE-B1-E1 llama lora causal"]
CASES += ["T0-M1-CPE-BMATCH-E0", "TMD-M3-TPE-BMATCH-E0 llama causal"]
CASES += [f"T0-M1-CPE-{level}-E0" for level in MATCHING if level != "BMATCH"]
CASES += ["TKV-M1-TPE-B1-E1", "TYAML-M3-CPE-B1-E1", "TLATEX-M2-TPE-B1-E1"]
SELECTING_CASES = [f"T0-M1-CPE-BMATCH-E1 {kind} select" for kind in SELECTING]
SIZE = {"width": 32, "heads": 2, "encoder_layers": 2, "decoder_layers": 1, "feed_forward": 32}
SETTINGS = Model(scratch=SIZE, max_answer_tokens=6)
TABLES = {"rows": (2, 3), "columns": (2, 3), "values": 30}


def checksum(source, archive=None):
    with tempfile.TemporaryDirectory() as folder:
        prepare(source, out := Path(folder, "examples.jsonl.gz"), archive)
        # A run that is not told the cells does not depend on them.
        examples = re.sub(rb', "selection": \{[^}]*\}', b"", gzip.decompress(out.read_bytes()))
        return hashlib.sha256(examples).hexdigest()[:16]


def own_file(**settings):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "table.csv").write_text('Title\n\nC0;C1\n007;"a;b"\n1.50;\n3;x\n')
        example = {"table": "table.csv", "question": "SELECT C0 FROM w LIMIT 1", "answers": ["007"]}
        lines = (json.dumps(example | {"id": str(number)}) + "\n" for number in range(9))
        (file := Path(folder, "own.jsonl")).write_text("".join(lines))
        return checksum(File(file=file, **settings))


def new_model(encoding, kind=None, *options):
    if kind is None:
        return model_io.build(Encoding.parse(encoding), SETTINGS)
    with tempfile.TemporaryDirectory() as folder:
        if kind in backbones.CONFIGS | backbones.ENCODERS:
            backbones.saved(kind, folder := Path(folder))
        else:
            decoders.saved(kind, folder, vocab_size=len(backbones.WORDS))
        given = {key: value for name in options for key, value in OPTIONS[name].items()}
        settings = Model(
            backbone=str(folder), tokenizer="words", dropout=0, max_answer_tokens=6, **given
        )
        return model_io.build(Encoding.parse(encoding), settings)


def fixed_model(case):
    model = new_model(*case.split())
    for name, parameter in model.named_parameters():
        draws = np.random.RandomState(zlib.crc32(name.encode())).normal(0, 0.3, parameter.shape)
        parameter.data.copy_(torch.from_numpy(draws + ("norm.weight" in name)))
    return model


def losses(case):
    encoding = case.split()[0]
    model, recipe = fixed_model(case), Recipe(steps=6, warmup_steps=2, learning_rate=0.01)
    stream = Synthetic(synthetic="train", **TABLES)
    spec = RunSpec(
        encoding=encoding, seed=0, model=SETTINGS, recipe=recipe, train=stream, validation=Path()
    )
    step, batches, sums = (
        step_for(model.train(), recipe, Execution()),
        Batches(spec, model, False),
        [0],
    )
    for number in range(recipe.steps):
        step(batches[number].parts, number)
        sums.append(step.loss_sum.item())
    return np.diff(sums).round(5).tolist()


def initial_spreads():
    """The standard deviation of each large matrix of a new model."""
    torch.manual_seed(0)
    weights = model_io.build(Encoding.parse("TAPAS"), SETTINGS).named_parameters()
    return {name: round(one.std().item(), 4) for name, one in weights if one.numel() >= 1024}


def predictions(case):
    """Those of a model with random weights, and then those when its answers sometimes end."""
    model = fixed_model(case)

    def may_end(_, __, logits):
        logits[..., model.reader.tokenizer.eos] = logits[..., ::3].amax(-1) + 0.01

    def answers(count):
        examples = Generator(Synthetic(synthetic="in_domain", n=count, **TABLES))
        return predict_all(model, list(map(model.reader.input, examples)), beams=3)

    if model.reader.settings.selects:
        return {case: [[one.values, one.details["cells"]] for one in answers(6)]}
    found = {case: [one.values for one in answers(3)]}
    model.backbone.lm_head.register_forward_hook(may_end)
    return found | {f"{case}, ending": [[one.values, one.cut] for one in answers(4)]}


def of_stage(name, public_data=None):
    if name == "synthetic":
        return {one: checksum(Synthetic(synthetic=one, n=40)) for one in get_args(SyntheticSet)}
    if name == "file":
        return [own_file(), own_file(n=4)]
    if name == "shuffle":
        return [own_file(shuffle="rows"), own_file(shuffle="columns")]
    cases = CASES + SELECTING_CASES
    if name == "train":
        return {"losses": {one: losses(one) for one in cases}, "spreads": initial_spreads()}
    if name == "evaluate":
        return {key: found for one in cases for key, found in predictions(one).items()}
    archive = Archive(location=str(public_data / ARCHIVES[name]))
    return checksum(Dataset(dataset=name, split="dev"), archive)


if __name__ == "__main__":
    from tabenc.pipeline.identity.code import STAGES

    recorded = json.loads(RECORDED.read_text())
    for name, stage in STAGES.items():
        if not stage.version:
            continue
        numbers, old = of_stage(name, Path(sys.argv[1])), recorded.get(name, {})
        if stage.version == old.get("version"):
            numbers = (
                merge(numbers, old["numbers"]) if isinstance(numbers, dict) else old["numbers"]
            )
        recorded[name] = {"version": stage.version, "numbers": numbers}
    for name in SOURCES:
        recorded[name] = {"numbers": of_stage(name, Path(sys.argv[1]))}
    RECORDED.write_text(json.dumps(recorded, indent=1) + "\n")
