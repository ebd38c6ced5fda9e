"""Checks of whole runs. Their model is small, since a large one learns slowly from scratch."""

import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch

from tabenc.config.execution import Execution
from tabenc.config.run import Model, Recipe, Size
from tabenc.config.sources import Synthetic
from tabenc.config.spec import RunSpec
from tabenc.core.files import sha256
from tabenc.core.hub import WEIGHTS
from tabenc.data.examples import read_examples
from tabenc.data.prepare import prepare
from tabenc.models.device import use_deterministic_kernels
from tabenc.selftest.subject import Facts, Subject, require
from tabenc.training.loop import Trainer
from tabenc.training.watch import Stopped, Watch

SIZE = Size(width=64, heads=4, encoder_layers=3, decoder_layers=1, feed_forward=64)
TASK: dict[str, Any] = {"rows": (2, 3), "columns": (3,), "values": 20, "templates": ("select",)}
LEARNING_STEPS, LEAD = 300, 25


class _StopAt(Watch):
    def __init__(self, folder: Path, step: int | None) -> None:
        super().__init__(folder / "handover")
        self.step = step

    def report(self, step: int, steps: int, folder: Path) -> None:
        if step == self.step:
            raise Stopped


def _spec(subject: Subject, encoding: str, steps: int, dropout: float, examples: int) -> RunSpec:
    validation = subject.scratch / f"validation-{examples}.jsonl"
    prepare(Synthetic(synthetic="validation", n=examples, **TASK), validation, None)
    recipe = Recipe(
        steps=steps,
        batch_size=32,
        learning_rate=3e-3,
        warmup_steps=min(50, steps // 2),
        decay_steps=steps // 3,
        adam_beta2=0.98,
        label_smoothing=0,
        validate_every=steps,
        validation_beams=2,
        log_every=steps // 4,
    )
    return RunSpec(
        encoding=encoding,
        seed=0,
        model=Model(scratch=SIZE, dropout=dropout, max_answer_tokens=8),
        recipe=recipe,
        train=Synthetic(synthetic="train", **TASK),
        validation=validation,
    )


def _train(
    subject: Subject, spec: RunSpec, *stops: int, graphs: bool = False
) -> tuple[Trainer, str]:
    """The trainer of a finished run that was stopped at those steps, and its weights' checksum."""
    folder = Path(tempfile.mkdtemp(dir=subject.scratch))
    torch.set_num_threads(1)  # more threads would only wait for each other
    execution = Execution(cuda_graphs=graphs)
    for stop in (*stops, None):
        watch = _StopAt(folder, stop)
        trainer = Trainer(spec, execution, subject.device, folder, folder / "work", watch)
        with suppress(Stopped):
            require(trainer.run()["status"] == "finished", "the loss became NaN")
    return trainer, sha256(folder / "model" / WEIGHTS)


def resuming(subject: Subject, graphs: bool = False) -> Facts:
    """Check that a resumed run goes on like an uninterrupted one: on a CPU, bit for bit."""
    spec = _spec(subject, "T2-M1-TPE-B1-E1", steps=12, dropout=0 if graphs else 0.1, examples=8)
    alone, expected = _train(subject, spec)  # a graph may draw other dropout than an eager step
    stopped, found = _train(subject, spec, 5, graphs=graphs)
    pairs = zip(alone.progress.metrics, stopped.progress.metrics, strict=True)
    gap = max(abs(b["loss"] / a["loss"] - 1) for a, b in pairs if "loss" in a)
    require(gap < 0.02, f"after resuming, the loss is off by {gap:.2g}")
    require(subject.on_gpu or found == expected, "after resuming, the weights differ")
    return {"gap": gap, "same_bits": found == expected}


def deterministic(subject: Subject) -> Facts:
    """Check that with `execution.deterministic`, a resumed run on a GPU ends in the same bits."""
    use_deterministic_kernels(True)
    try:
        facts = resuming(subject)
    finally:
        use_deterministic_kernels(False)
    require(facts["same_bits"], "two runs with deterministic kernels ended with other weights")
    return facts


def learning(subject: Subject) -> Facts:
    """Check that a model learns to copy the column that a query names, and not a fixed one."""
    spec = _spec(subject, "T0-M1-TPE-B0-E1", LEARNING_STEPS, dropout=0, examples=200)
    accuracy = _train(subject, spec)[0].progress.best_accuracy or 0
    assert spec.validation
    examples = read_examples(spec.validation)
    right = sum([row[0] for row in one.table.rows] == one.answers for one in examples)
    shortcut = 100 * right / len(examples)
    require(
        accuracy >= shortcut + LEAD,
        f"the model scores {accuracy:.0f}%, and always copying the first column {shortcut:.0f}%",
    )
    return {"accuracy": accuracy, "shortcut": shortcut}
