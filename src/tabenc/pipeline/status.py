"""Where each run of a study stands."""

from datetime import timedelta
from pathlib import Path
from typing import Any, NamedTuple

from tabenc.config.experiment import RunId
from tabenc.core.files import digest
from tabenc.pipeline.plan import Plan
from tabenc.pipeline.state import NEW, State, stored
from tabenc.training.watch import PROGRESS, UNFINISHED, WORK, is_being_written

STATES = ("done", "diverged", "running", "waiting", "failed")


class Status(NamedTuple):
    run: RunId
    state: str
    detail: str


def progress(plan: Plan, run: RunId) -> dict[str, Any]:
    """The step that training has reached under the present plan, if it has begun."""
    return stored(plan.folder.run(run) / WORK / digest(plan.run(run)) / PROGRESS)


def statuses(plan: Plan) -> list[Status]:
    state = State(plan)
    return [Status(run, *_status(plan, state, run)) for run in plan.study.runs()]


def _status(plan: Plan, state: State, run: RunId) -> tuple[str, str]:
    folder, training = plan.folder.run(run), state.training(run)
    reason = training or state.evaluation(run)
    reached = progress(plan, run) if training else {}
    step = f"step {reached['step']:,} of {reached['steps']:,}" if reached else ""
    if is_being_written(folder):
        return "running", _running(folder, reached, step) if training else "evaluating"
    if not training and state.record(run)["status"] == "diverged":
        if state.record(run)["stopped"] == "init_from":
            return "diverged", "the run that it starts from has diverged"
        return "diverged", f"the loss was NaN by step {state.record(run)['steps']:,}"
    if not reason:
        return "done", ""
    log = plan.folder.log(run, "train" if training else "evaluate")
    if (folder / WORK / digest(plan.run(run)) / UNFINISHED).exists() or _never_began(log, folder):
        return "failed", f"{step}; see {log}" if step else f"see {log}"
    if not training:
        return "waiting", "to be evaluated" + (f": {reason}" if reason != NEW else "")
    return "waiting", step or (f"to be trained again: {reason}" if reason != NEW else "")


def _running(folder: Path, reached: dict[str, Any], step: str) -> str:
    if not reached:
        begun = any((folder / WORK).glob(f"*/{PROGRESS}"))
        return "from an earlier config or code" if begun else "starting"
    if not reached["seconds_per_step"]:
        return step
    left = (reached["steps"] - reached["step"]) * reached["seconds_per_step"]
    return f"{step}, at most {timedelta(seconds=round(left))} left"


def _never_began(log: Path, folder: Path) -> bool:
    """A job wrote to its log, as a broken environment makes it do, and never took the run."""
    return log.is_file() and log.stat().st_size > 0 and not (folder / WORK).exists()
