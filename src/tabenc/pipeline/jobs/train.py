"""The job that trains a run. It can be stopped, repeated or doubled.

Snakemake may start it for a run that has finished, as after a kill. It then computes nothing,
unless the start was told to force it.
"""

import gc
import logging
import os
import platform
from datetime import UTC, datetime
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

from tabenc import __version__
from tabenc.config.experiment import RunId
from tabenc.config.folder import METRICS
from tabenc.config.spec import RunSpec
from tabenc.core.errors import TabencError
from tabenc.core.files import digest, remove, sha256, write_json
from tabenc.core.hub import WEIGHTS
from tabenc.pipeline.history import require_still_wanted
from tabenc.pipeline.jobs import gpus, served
from tabenc.pipeline.jobs.data import backbone_checksum
from tabenc.pipeline.jobs.precision import precision_of
from tabenc.pipeline.jobs.select import put_in_place
from tabenc.pipeline.plan import Plan
from tabenc.pipeline.state import State
from tabenc.pipeline.storage.damage import require_model
from tabenc.pipeline.storage.lock import lease, sole_writer
from tabenc.pipeline.storage.records import FORMAT, Record
from tabenc.pipeline.storage.runs import MODEL, RUN, Result
from tabenc.training.watch import Watch

if TYPE_CHECKING:
    import torch

NO_TRAINING = {
    "steps": 0,
    "data": {"train": {}, "validation": {}},
    "seconds": {"training": 0, "validation": 0, "total": 0},
    "hardware": {"device": None, "name": None},
    "accepted": [],
}
logger = logging.getLogger(__name__)


def train(plan: Plan, run: RunId) -> None:
    require_still_wanted(plan, "train", run)  # before asking a later start's job to hand over
    state = State(plan)
    with sole_writer(folder := state.folder(run)) as watch:
        require_still_wanted(plan, "train", run)
        state = put_in_place(state, run)
        found, finished = state.wanted(run), state.trained(run)
        if found and finished:
            if found.result.begun().get("planned", 0) <= finished["planned"]:
                remove(found.result.checkpoints)  # of a job that was killed as it finished
            # The retry of a forced job finds the run that this very start has trained.
            if not plan.forced.has("train", run) or finished["planned"] == plan.time:
                logger.info("%s is trained already; to train it again, delete it", folder.path)
                return
        made_from = _what_it_is_made_from(state, run)
        result = found.result if found else folder.new_result(digest(made_from))
        folder.point_to(result.key)
        # A finished run stays whole until the one that replaces it is.
        out = result.checkpoints if finished else folder.path
        record = {"format": FORMAT, **made_from, "planned": plan.time}
        folder.finish(result, out, _train(state, run, record, result, out, watch))


def run_spec(state: State, run: RunId) -> RunSpec:
    """All that the training loop is told."""
    plan, parent = state.plan, state.plan.study.parent(run)
    experiment = plan.study.settings(run)
    from_a_file = "train" in experiment.data.splits
    stream = plan.streams(run.experiment).get("train")
    return RunSpec(
        encoding=run.encoding,
        seed=run.seed,
        model=experiment.model,
        recipe=experiment.recipe,
        train=plan.folder.examples(run.experiment, "train") if from_a_file else stream,
        curriculum=experiment.data.curriculum,
        validation=experiment.data.validation
        and plan.folder.examples(run.experiment, "validation"),
        init_from=state.result(parent).model if parent else None,
    )


def _what_it_is_made_from(state: State, run: RunId) -> Record:
    """All that determines the result, and so its key."""
    plan, examples = state.plan, {}
    for name, checksums in state.data.of_training(run).items():
        if name in plan.study.experiments[run.experiment].data.splits:
            plan.step("generate", run.experiment, name).require_current()
        if not checksums:
            raise TabencError(
                f"the {name} examples of {run} cannot be made; start the workflow again"
            )
        examples[name] = checksums.examples
    start = _starting_weights(state, run)
    return {"basis": plan.training(run), "examples": examples, "start_sha256": start}


def _starting_weights(state: State, run: RunId) -> str | None:
    """Their checksum. None from scratch, and if the run that they would come from diverged."""
    plan, model = state.plan, state.plan.study.settings(run).model
    if parent := plan.study.parent(run):
        if not (record := state.trained(parent)):
            raise TabencError(f"{parent} is out of date; start the workflow again")
        if record["status"] == "diverged":
            return None
        require_model(state.folder(parent), state.result(parent), record)
        return record["weights_sha256"]
    if model.scratch or model.server:
        return None
    return backbone_checksum(plan.folder, model.backbone, plan.checksums.get(model.backbone))


def _train(
    state: State, run: RunId, record: Record, result: Result, out: Path, watch: Watch
) -> Record:
    """Train, with the curves and the model going into `out`, and return the whole record."""
    plan, spec = state.plan, run_spec(state, run)
    execution, described = plan.study.execution, _description(plan, run, spec)
    out.mkdir(parents=True, exist_ok=True)
    if spec.init_from and not record["start_sha256"]:
        (out / METRICS).write_text("")
        return record | described | NO_TRAINING | {"status": "diverged", "stopped": "init_from"}
    if spec.model.server:
        return record | described | NO_TRAINING | served.describe(state, run, out)

    # One cache for all runs, so that only the first to need a program compiles it.
    os.environ.setdefault("TORCHINDUCTOR_CACHE_DIR", str(Path.home() / ".cache/tabenc/compiled"))
    with gpus.claim(plan.study.device, execution.runs_per_gpu, watch.check) as name:
        from tabenc.models.device import hardware, open_device, use_deterministic_kernels
        from tabenc.training.loop import Trainer

        use_deterministic_kernels(execution.deterministic)
        device = open_device(name)
        # Or the first runs, on different cards, might each choose a precision of their own.
        with lease(plan.folder.state / "precision" / run.experiment):
            record = record | _of_all_its_jobs(plan, run, result.begun(), device)
            write_json(result.checkpoints / RUN, record)
        execution = execution.model_copy(update={"precision": record["precision"]})
        trainer = partial(Trainer, spec, execution, device, out, result.checkpoints, watch)
        outcome = trainer().run()
        if outcome["status"] == "diverged" and record["retried_after_nan"] is None:
            logger.warning("the card may be at fault, so the run goes back to its last checkpoint")
            record["retried_after_nan"] = outcome["steps"]
            write_json(result.checkpoints / RUN, record)
            gc.collect()  # the first trainer's tensors
            outcome = trainer().run()
        record |= described | outcome | {"hardware": hardware(device)}
    if record["status"] == "finished":
        record["weights_sha256"] = sha256(out / MODEL / WEIGHTS)
    return record | {"finished": datetime.now(UTC).isoformat(timespec="seconds")}


def _of_all_its_jobs(plan: Plan, run: RunId, begun: Record, device: "torch.device") -> Record:
    """What the record says of this job and of those that made the checkpoints."""
    from tabenc.models.device import hardware

    deterministic = plan.study.execution.deterministic
    return {
        "accepted": begun.get("accepted", []),
        "precision": precision_of(plan, run, begun, device),
        "cards": list(dict.fromkeys([*begun.get("cards", ()), hardware(device)["name"]])),
        "deterministic": deterministic and begun.get("deterministic", not begun),
        "retried_after_nan": begun.get("retried_after_nan"),
    }


def _description(plan: Plan, run: RunId, spec: RunSpec) -> Record:
    """What the record tells a reader of the run's settings, data and libraries."""
    data = plan.study.settings(run).data
    stamp = (
        plan.step("generate", run.experiment, "train").record() if "train" in data.splits else {}
    )
    libraries = ["torch", "transformers", "tokenizers", "numpy"] + ["peft"] * bool(spec.model.lora)
    versions = {"tabenc": __version__, "python": platform.python_version()}
    return {
        "spec": spec.model_dump(mode="json"),
        "sources": data.model_dump(mode="json", exclude={"test"}),
        "archive_sha256": stamp.get("archive_sha256"),
        "versions": versions | {name: version(name) for name in libraries},
    }
