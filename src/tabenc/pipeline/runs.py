"""The job that trains a run. It can be stopped, repeated or doubled.

Snakemake deletes a job's outputs whenever it starts one, so run.json is a copy of a record under
work/. A job that finds its record current copies it again, and computes nothing.
"""

import logging
import os
import platform
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

from tabenc import __version__
from tabenc.config.experiment import RunId
from tabenc.config.sources import Synthetic
from tabenc.config.spec import RunSpec
from tabenc.core.errors import TabencError
from tabenc.core.files import digest, remove, sha256, write_json
from tabenc.core.hub import WEIGHTS
from tabenc.pipeline import gpus
from tabenc.pipeline.data import backbone_checksum
from tabenc.pipeline.plan import Plan
from tabenc.pipeline.state import (
    EVALUATION,
    FORMAT,
    RUN,
    State,
    require,
    stamp_path,
    step_change,
    stored,
)
from tabenc.pipeline.weights import require_weights
from tabenc.training.watch import WORK, Watch, sole_writer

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


def train(plan: Plan, run: RunId) -> None:
    folder, basis = plan.folder.run(run), plan.run(run)
    _yield_to_later_plans(plan, run)  # before asking the job of such a plan to hand over
    with sole_writer(folder, digest(basis)) as watch:
        _yield_to_later_plans(plan, run)
        record = stored(folder / WORK / RUN)
        if State(plan).training_change(run, record) is None:
            logger.info("%s is trained already; to train it again, delete %s", run, folder)
        else:
            record = {"format": FORMAT, **_train(plan, run, watch)}
            record |= {"basis": basis, "planned": plan.time}
            write_json(folder / WORK / RUN, record)
        write_json(folder / RUN, record)


def _yield_to_later_plans(plan: Plan, run: RunId) -> None:
    """A job can outlive its workflow in the queue, and start after the study has moved on."""
    for record in map(stored, (plan.folder.run(run) / WORK).glob(f"**/{RUN}")):
        if record and record["basis"] != plan.run(run) and record["planned"] > plan.time:
            raise TabencError(f"{run} belongs to a later config or code; start the workflow again")


def _train(plan: Plan, run: RunId, watch: Watch) -> dict[str, Any]:
    folder, spec, study = plan.folder.run(run), _spec(plan, run), plan.study
    experiment = study.experiments[run.experiment]
    for split in {"train", "validation"} & set(experiment.data.splits):
        require(step_change(plan, "generate", run.experiment, split), f"the {split} data")
    start = _starting_point(plan, run)
    _forget(folder, watch)
    _begin(plan, run, watch.work, start)

    record: dict[str, Any] = {
        "spec": spec.model_dump(mode="json"),
        "sources": experiment.data.model_dump(mode="json", exclude={"test"}),
        "archive_sha256": stored(stamp_path(plan, "generate", run.experiment, "train")).get(
            "archive_sha256"
        ),
        "start_sha256": start,
        "versions": _versions(),
    }
    if spec.init_from and not start:
        (folder / "metrics.jsonl").write_text("")
        return record | NEVER_STARTED

    # One cache for all runs, so that only the first to need a program compiles it.
    os.environ.setdefault("TORCHINDUCTOR_CACHE_DIR", str(Path.home() / ".cache/tabenc/compiled"))
    with gpus.claim(study.device, study.execution.runs_per_gpu, watch.check) as name:
        from tabenc.models.device import hardware, open_device
        from tabenc.training.loop import Trainer

        device = open_device(name)
        record |= Trainer(spec, study.execution, device, folder, watch).run()
        record["hardware"] = hardware(device)
    if record["status"] == "finished":
        record["weights_sha256"] = sha256(folder / "model" / WEIGHTS)
    accepted = stored(watch.work / RUN)["accepted"]
    return record | {
        "finished": datetime.now(UTC).isoformat(timespec="seconds"),
        "accepted": accepted,
    }


def _begin(plan: Plan, run: RunId, work: Path, start: str | None) -> None:
    """Record what the checkpoints in `work` are of, and delete any that began elsewhere."""
    begun = stored(work / RUN)
    if not begun or begun["start_sha256"] != start:
        for checkpoint in work.glob("step-*.pt"):
            remove(checkpoint)
        begun = {"format": FORMAT, "basis": plan.run(run), "start_sha256": start, "accepted": []}
    write_json(work / RUN, begun | {"planned": plan.time})


def _spec(plan: Plan, run: RunId) -> RunSpec:
    experiment, folder = plan.study.settings(run), plan.folder
    data, parent = experiment.data, plan.study.parent(run)
    stream = data.train if isinstance(data.train, Synthetic) and not data.train.n else None
    return RunSpec(
        encoding=run.encoding,
        seed=run.seed,
        model=experiment.model,
        recipe=experiment.recipe,
        train=stream or folder.examples(run.experiment, "train"),
        curriculum=data.curriculum,
        validation=folder.examples(run.experiment, "validation"),
        init_from=folder.run(parent) / "model" if parent else None,
    )


def _starting_point(plan: Plan, run: RunId) -> str | None:
    """The checksum of the weights that the run starts from; none if those have diverged."""
    experiment = plan.study.settings(run)
    if parent := plan.study.parent(run):
        state = State(plan)
        require(state.training(parent), parent)
        if state.record(parent)["status"] == "diverged":
            return None
        require_weights(plan, parent)
        return state.record(parent)["weights_sha256"]
    return None if experiment.model.scratch else backbone_checksum(plan, experiment.model.backbone)


def _forget(folder: Path, watch: Watch) -> None:
    """Delete what other settings or other code left here, the records first."""
    for name in (RUN, EVALUATION):
        remove(folder / WORK / name)
        remove(folder / name)
    others = [path for path in (folder / WORK).iterdir() if path.is_dir() and path != watch.work]
    for path in [folder / "model", folder / "predictions", *folder.glob(".partial-*"), *others]:
        remove(path)


def _versions() -> dict[str, str]:
    libraries = ("torch", "transformers", "tokenizers", "numpy")
    own = {"tabenc": __version__, "python": platform.python_version()}
    return own | {name: version(name) for name in libraries}
