"""`tabenc status`: where each run of a study stands."""

from datetime import timedelta
from pathlib import Path
from typing import NamedTuple

from tabenc.config.experiment import RunId
from tabenc.pipeline.history import last_start
from tabenc.pipeline.identity.basis import NEW
from tabenc.pipeline.plan import Plan
from tabenc.pipeline.state import State
from tabenc.pipeline.storage import records
from tabenc.pipeline.storage.damage import curves_damage, model_damage
from tabenc.pipeline.storage.lock import is_being_written, last_job_failed
from tabenc.pipeline.storage.records import Record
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
    folder, found, record = state.folder(run), state.wanted(run), state.trained(run)
    training = state.training_reason(run)
    # While the folder shows another result, its job and its failures are not this one's.
    displaces = state.shown(run) not in (None, found)
    reached = records.read_if_whole(found.result.checkpoints / PROGRESS) if found else {}
    unit = "reply" if state.plan.study.is_served(run) else "step"
    step = f"{unit} {reached['step']:,} of {reached['steps']:,}" if reached else ""
    if is_being_written(folder):
        if displaces:
            return "running", "from an earlier config or code"
        return "running", _running(reached, step) if training or reached else "evaluating"
    if record.get("status") == "diverged":
        if record["stopped"] == "init_from":
            return "diverged", "the run that it starts from has diverged"
        return "diverged", f"the loss was NaN by step {record['steps']:,}"
    if found and record:
        result = found.result
        if damage := model_damage(folder, result) or curves_damage(folder, result, record):
            return "failed", damage
    if not (reason := state.evaluation_reason(run)):
        return "done", "" if state.shows_evaluation(run) else "the next start puts it back in place"
    log = state.plan.folder.log(run, "train" if training else "evaluate")
    if not displaces and (last_job_failed(folder) or _never_began(state, run, log)):
        return "failed", f"{step}; see {log}" if step else f"see {log}"
    if not training:
        return "waiting", step or "to be evaluated" + (f": {reason}" if reason != NEW else "")
    return "waiting", step or (f"to be trained again: {training}" if training != NEW else "")


def _running(reached: Record, step: str) -> str:
    if not reached.get("seconds_per_step"):
        return step or "starting"
    left = (reached["steps"] - reached["step"]) * reached["seconds_per_step"]
    return f"{step}, at most {timedelta(seconds=round(left))} left"


def _never_began(state: State, run: RunId, log: Path) -> bool:
    """Whether a job wrote to its log and never took the run, as in a broken environment."""
    if state.wanted(run) or state.folder(run).pointer().get("shown") or not log.is_file():
        return False
    return log.stat().st_size > 0 and log.stat().st_mtime >= last_start(state.plan)
