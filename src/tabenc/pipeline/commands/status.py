"""`tabenc status`: where each run of a study stands."""

from datetime import timedelta
from pathlib import Path
from typing import NamedTuple

from tabenc.config.experiment import RunId
from tabenc.pipeline.identity.basis import NEW
from tabenc.pipeline.plan import Plan
from tabenc.pipeline.state import State
from tabenc.pipeline.store import records
from tabenc.pipeline.store.damage import curves_damage, model_damage
from tabenc.pipeline.store.lock import is_being_written, last_job_failed
from tabenc.pipeline.store.records import Record
from tabenc.pipeline.store.runs import RunFolder
from tabenc.training.watch import PROGRESS

STATES = ("done", "diverged", "running", "waiting", "failed")


class Status(NamedTuple):
    run: RunId
    state: str
    detail: str


def statuses(plan: Plan) -> list[Status]:
    state = State(plan)
    return [Status(run, *_status(state, run)) for run in plan.study.runs()]


def _status(state: State, run: RunId) -> tuple[str, str]:
    (folder, record, _), own = state.result(run), state.own_folder(run)
    training, displaces = state.training_reason(run), bool(state.other_run(run))
    # While the folder holds another run, its progress and its failures are not this one's.
    own_work = folder.path != own.path or not displaces
    reached = records.read_if_whole(folder.checkpoints / PROGRESS) if own_work else {}
    step = f"step {reached['step']:,} of {reached['steps']:,}" if reached else ""
    if is_being_written(own):
        if displaces:
            return "running", "from an earlier config or code"
        return "running", _running(reached, step) if training or reached else "evaluating"
    if not training and record["status"] == "diverged":
        if record["stopped"] == "init_from":
            return "diverged", "the run that it starts from has diverged"
        return "diverged", f"the loss was NaN by step {record['steps']:,}"
    if record and (damage := model_damage(folder) or curves_damage(folder, record)):
        return "failed", damage
    if not (reason := state.evaluation_reason(run)):
        return (
            "done",
            "" if folder.path == own.path else "in the store; the next start takes it back",
        )
    log = state.plan.folder.log(run, "train" if training else "evaluate")
    if own_work and (last_job_failed(folder) or _never_began(log, folder)):
        return "failed", f"{step}; see {log}" if step else f"see {log}"
    if not training:
        return "waiting", "to be evaluated" + (f": {reason}" if reason != NEW else "")
    return "waiting", step or (f"to be trained again: {training}" if training != NEW else "")


def _running(reached: Record, step: str) -> str:
    if not reached.get("seconds_per_step"):
        return step or "starting"
    left = (reached["steps"] - reached["step"]) * reached["seconds_per_step"]
    return f"{step}, at most {timedelta(seconds=round(left))} left"


def _never_began(log: Path, folder: RunFolder) -> bool:
    """Whether a job wrote to its log and never took the run, as in a broken environment."""
    if folder.work.exists() or folder.record() or not log.is_file() or not log.stat().st_size:
        return False
    keys = folder.records.glob("train/*.json")  # a log from before them is of another run
    return any(key.stat().st_mtime <= log.stat().st_mtime for key in keys)
