"""The job that tests a run. Unless it is forced, it decodes only what has no predictions yet."""

import time
from collections.abc import Callable
from contextlib import suppress

from tabenc.core.errors import TabencError
from tabenc.core.files import remove
from tabenc.data.examples import read_examples
from tabenc.pipeline.jobs import gpus
from tabenc.pipeline.jobs.specs import Evaluation
from tabenc.pipeline.plan import PlannedTestSet
from tabenc.pipeline.store.damage import require_model
from tabenc.pipeline.store.lock import sole_writer
from tabenc.pipeline.store.predictions import Predictions
from tabenc.pipeline.store.records import Record
from tabenc.pipeline.store.runs import made_from
from tabenc.training.watch import Stopped, Watch

BRIEF_SECONDS = 300


def evaluate(job: Evaluation) -> None:
    _trained_run(job)  # before asking a job that is training to hand over
    with sole_writer(job.folder) as watch:
        predictions = _decode_what_is_missing(job, watch, watch.check)
        predictions.publish([test_set.wanted() for test_set in job.test_sets])
        if not job.keeps_weights:
            remove(job.folder.model)


def evaluate_ahead(job: Evaluation) -> None:
    """Decode a brief run in the job that trained it, which has imported torch already.

    Whatever goes wrong here is met again, and reported, by the job that evaluates the run.
    """
    if job.folder.record()["seconds"]["total"] < BRIEF_SECONDS:
        with suppress(Exception), sole_writer(job.folder) as watch:
            _decode_what_is_missing(job, watch, while_waiting=_give_up)


def _give_up() -> None:
    raise Stopped("another run has taken this one's place on the GPU")


def _trained_run(job: Evaluation) -> Record:
    job.key.require(job.folder.path)
    if not made_from(record := job.folder.record(), job.trained):
        raise TabencError(f"{job.folder.path} is out of date; start the workflow again")
    return record


def _decode_what_is_missing(
    job: Evaluation, watch: Watch, while_waiting: Callable[[], None]
) -> Predictions:
    run = _trained_run(job)
    predictions = Predictions(job.folder, run)
    predictions.secure()
    found = predictions.find([test_set.wanted() for test_set in job.test_sets])
    missing = {
        name
        for name, entry in found.items()
        if not entry or (job.forced and entry.get("planned") != job.planned)
    }
    if missing:
        require_model(job.folder, run)
        with gpus.claim(job.device, job.execution.runs_per_gpu, while_waiting) as device:
            test_sets = [test_set for test_set in job.test_sets if test_set.name in missing]
            _decode(job, run, test_sets, watch, device)
    return predictions


def _decode(
    job: Evaluation, run: Record, test_sets: list[PlannedTestSet], watch: Watch, device_name: str
) -> None:
    from tabenc.inference.evaluate import evaluate
    from tabenc.models import model_io
    from tabenc.models.device import (
        hardware,
        inherit_precision,
        open_device,
        resolve_precision,
        use_deterministic_kernels,
    )

    use_deterministic_kernels(job.execution.deterministic)
    device, precision = open_device(device_name), job.execution.precision
    if precision == "auto" and "precision" in run:
        precision = inherit_precision(device, run["precision"])
    precision = resolve_precision(device, precision)
    moved = {"backbone": job.frozen_backbone} if job.frozen_backbone else {}
    model = model_io.load(job.folder.model, **moved).to(device)
    model.run_as(job.execution.model_copy(update={"precision": precision}))
    predictions, scratch = Predictions(job.folder, run), job.folder.work / "predictions"
    for test_set in test_sets:
        test_set.examples.require_current()
        wanted, began = test_set.wanted(), time.monotonic()
        out = scratch / f"{test_set.name}.jsonl"
        evaluate(model, read_examples(*test_set.examples.outputs), out, job.beams, watch.check)
        entry = {
            "basis": wanted.decoding,
            "weights_sha256": run["weights_sha256"],
            "examples_sha256": wanted.examples_sha256,
            "source": wanted.source,
            "planned": job.planned,
            "seconds": round(time.monotonic() - began, 2),
            "hardware": hardware(device),
            "precision": precision,
        }
        predictions.keep(entry, out)
        remove(scratch)
        watch.advanced = True
