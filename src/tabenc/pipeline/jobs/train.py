"""The job that trains a run. It can be stopped, repeated or doubled.

Snakemake may start it for a run that has finished, as after a kill. It then computes nothing,
unless the start was told to force it.
"""

import gc
import logging
import os
import platform
from collections import Counter
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

from tabenc import __version__
from tabenc.config.execution import Precision
from tabenc.core.errors import TabencError
from tabenc.core.files import remove, sha256, write_json
from tabenc.core.hub import WEIGHTS
from tabenc.pipeline.jobs import gpus
from tabenc.pipeline.jobs.data import backbone_checksum
from tabenc.pipeline.jobs.specs import Training
from tabenc.pipeline.store.damage import require_model
from tabenc.pipeline.store.lock import lease, sole_writer
from tabenc.pipeline.store.records import FORMAT, Record
from tabenc.pipeline.store.runs import RUN, RunFolder, made_from
from tabenc.training.watch import Watch

if TYPE_CHECKING:
    import torch

CURVES = ("metrics.jsonl", "events.out.tfevents.*")
OF_ALL_JOBS = ("precision", "cards", "deterministic", "retried_after_nan", "accepted")
NEVER_STARTED = {
    "status": "diverged",
    "stopped": "init_from",
    "steps": 0,
    "data": {"train": {}, "validation": {}},
    "seconds": {"training": 0, "validation": 0, "total": 0},
    "hardware": {"device": None, "name": None},
    "accepted": [],
}
logger = logging.getLogger(__name__)


def train(job: Training) -> None:
    folder = job.folder
    _require_own_folder(job)  # before asking the job of a later start to hand over
    with sole_writer(folder) as watch:
        _require_own_folder(job)
        finished = folder.record()
        if finished and folder.begun().get("planned", 0) <= finished["planned"]:
            remove(folder.checkpoints)  # of a job that was killed just after it had finished
        if finished and not _must_replace(job, finished):
            logger.info("%s is trained already; to train it again, delete it", folder.path)
            folder.publish()
            return
        # A finished run stays whole until the one that replaces it is.
        out = folder.checkpoints if finished else folder.path
        record = _train(job, out, watch)
        _install_result(folder, out, record)


def _require_own_folder(job: Training) -> None:
    job.key.require(job.folder.path)
    if (held := job.folder.contents()) and not made_from(held, job.key.basis):
        raise TabencError(f"{job.folder.path} holds another run; start the workflow again")


def _must_replace(job: Training, finished: Record) -> bool:
    if job.forced and finished["planned"] != job.planned:  # or this is a retry of the forced job
        return True
    return bool(job.parent) and finished["start_sha256"] != _parent(job).get("weights_sha256")


def _train(job: Training, out: Path, watch: Watch) -> Record:
    """Train, with the curves and the model going into `out`, and return the run's record."""
    for step in job.data.values():
        step.require_current()
    start, train_data = _starting_weights(job), job.data.get("train")
    record: Record = {
        "format": FORMAT,
        "basis": job.key.basis,
        "planned": job.planned,
        "spec": job.spec.model_dump(mode="json"),
        "sources": job.sources,
        "archive_sha256": train_data.record().get("archive_sha256") if train_data else None,
        "start_sha256": start,
        "versions": _versions(job),
    }
    out.mkdir(parents=True, exist_ok=True)
    if job.parent and not start:
        (out / CURVES[0]).write_text("")
        return record | NEVER_STARTED

    # One cache for all runs, so that only the first to need a program compiles it.
    os.environ.setdefault("TORCHINDUCTOR_CACHE_DIR", str(Path.home() / ".cache/tabenc/compiled"))
    with gpus.claim(job.device, job.execution.runs_per_gpu, watch.check) as name:
        from tabenc.models.device import hardware, open_device, use_deterministic_kernels
        from tabenc.training.loop import Trainer

        use_deterministic_kernels(job.execution.deterministic)
        device, checkpoints = open_device(name), job.folder.checkpoints
        # Or the first runs, on different cards, might each choose a precision of their own.
        with lease(job.study_folder.state / "precision" / job.experiment_folder.name):
            begun = _begin(job, start, device)
        execution = job.execution.model_copy(update={"precision": begun["precision"]})
        trainer = partial(Trainer, job.spec, execution, device, out, checkpoints, watch)
        outcome = trainer().run()
        if outcome["status"] == "diverged" and begun["retried_after_nan"] is None:
            logger.warning("the card may be at fault, so the run goes back to its last checkpoint")
            begun["retried_after_nan"] = outcome["steps"]
            write_json(checkpoints / RUN, begun)
            gc.collect()  # the first trainer's tensors
            outcome = trainer().run()
        record |= outcome | {"hardware": hardware(device)}
    if record["status"] == "finished":
        record["weights_sha256"] = sha256(out / "model" / WEIGHTS)
    now = datetime.now(UTC).isoformat(timespec="seconds")
    return record | {key: begun[key] for key in OF_ALL_JOBS} | {"finished": now}


def _begin(job: Training, start: str | None, device: "torch.device") -> Record:
    """Record what the checkpoints are of, and delete any that began from other weights."""
    from tabenc.models.device import hardware

    checkpoints, begun = job.folder.checkpoints, job.folder.begun()
    if begun and begun["start_sha256"] != start:
        for checkpoint in checkpoints.glob("step-*.pt"):
            remove(checkpoint)
        begun = {}
    record = {
        "format": FORMAT,
        "basis": job.key.basis,
        "planned": job.planned,
        "start_sha256": start,
        "accepted": begun.get("accepted", []),
        "precision": _precision(job, begun, device),
        "cards": list(dict.fromkeys([*begun.get("cards", ()), hardware(device)["name"]])),
        "deterministic": job.execution.deterministic and begun.get("deterministic", not begun),
        "retried_after_nan": begun.get("retried_after_nan"),
    }
    write_json(checkpoints / RUN, record)
    return record


def _precision(job: Training, begun: Record, device: "torch.device") -> Precision:
    """A resumed run keeps its own. A new one takes that of its experiment."""
    from tabenc.models.device import fastest_precision, inherit_precision, resolve_precision

    if own := begun.get("precision"):
        return inherit_precision(device, own)
    if begun and device.type == "cpu":
        return "fp32"  # format 1 recorded none, and had no other on a CPU
    asked, used = job.execution.precision, _precisions_so_far(job)
    if asked == "auto":
        return (
            inherit_precision(device, used[0])
            if used
            else fastest_precision(device, *job.experiment_models)
        )
    if used and asked not in used and not job.forced:
        raise TabencError(
            f"execution.precision is {asked}, but this experiment's other runs use {used[0]}, and "
            "a mixture would confound its factors. Set it to auto, or delete those runs"
        )
    return resolve_precision(device, asked)


def _precisions_so_far(job: Training) -> list[Precision]:
    """Those of the experiment's runs, the commonest first."""
    used: Counter[Precision] = Counter()
    for path in job.experiment_folder.glob("*/seed*"):
        with suppress(TabencError):  # another run's damage is not this one's failure
            if precision := RunFolder(path).contents().get("precision"):
                used[precision] += 1
    return [precision for precision, _ in used.most_common()]


def _install_result(folder: RunFolder, out: Path, record: Record) -> None:
    """Make the run the folder's result. A kill on the way leaves a run that can be resumed."""
    folder.forget()
    if record["status"] != "finished":
        remove(folder.model)
    if out != folder.path:
        for pattern in ("model", *CURVES):
            for old in folder.path.glob(pattern):
                remove(old)
            for new in out.glob(pattern):
                new.rename(folder.path / new.name)
    folder.save(record)
    for path in (folder.checkpoints, *folder.path.glob(".partial-*")):
        remove(path)


def _parent(job: Training) -> Record:
    """The record of the run that this one starts from, which must have finished."""
    assert job.parent
    folder, basis = job.parent
    if not made_from(record := folder.record(), basis):
        raise TabencError(f"{folder.path} is out of date; start the workflow again")
    return record


def _starting_weights(job: Training) -> str | None:
    """Their checksum. None from scratch, and if the run that they would come from diverged."""
    if job.parent:
        if (parent := _parent(job))["status"] == "diverged":
            return None
        require_model(job.parent[0], parent)
        return parent["weights_sha256"]
    if job.spec.model.scratch:
        return None
    return backbone_checksum(job.study_folder, job.spec.model.backbone, job.backbone_sha256)


def _versions(job: Training) -> dict[str, str]:
    libraries = (
        "torch",
        "transformers",
        "tokenizers",
        "numpy",
        *(["peft"] if job.spec.model.lora else []),
    )
    own = {"tabenc": __version__, "python": platform.python_version()}
    return own | {name: version(name) for name in libraries}
