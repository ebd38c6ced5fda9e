"""What a study remembers of its starts, so that jobs, `prune` and `accept` need not guess."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path

from tabenc.config.experiment import RunId
from tabenc.core.errors import TabencError
from tabenc.core.files import digest, write_json
from tabenc.encoding.grid import KINDS
from tabenc.pipeline.identity.code import STAGES
from tabenc.pipeline.plan import Plan
from tabenc.pipeline.storage import records
from tabenc.pipeline.storage.records import Record


def remember_start(plan: Plan) -> None:
    history = _code_history(plan)
    if history[-1:] != [_code(plan)]:
        history.append(_code(plan))
    runs = sorted({*runs_ever_planned(plan), *map(str, plan.study.runs())})
    record = {"format": records.FORMAT, "runs": runs, "code": history, "last": _requests(plan)}
    write_json(_file(plan), record | _keep_weights(plan))


def is_remembered(plan: Plan) -> bool:
    """Whether the last start asked for the same of every run, with the same code."""
    record = records.read_if_whole(_file(plan))
    same_runs = record.get("last") == _requests(plan) and record["code"][-1] == _code(plan)
    return same_runs and keeps_the_same_weights(plan)


def keeps_the_same_weights(plan: Plan) -> bool:
    """Whether the last start had this `keep_weights`. If not, it may have corrected a slip."""
    return _keep_weights(plan).items() <= records.read_if_whole(_file(plan)).items()


def has_the_last_settings(plan: Plan) -> bool:
    """Whether the last start asked for the same runs. If not, the plan's config may be a slip."""
    last, now = _last_requests(plan), _requests(plan)
    return last.keys() == now.keys() and all(last[x]["settings"] == now[x]["settings"] for x in now)


def require_still_wanted(plan: Plan, stage: str, run: RunId) -> None:
    """Raise if a later start has asked for another result: a job can outlive its workflow."""
    last = _last_requests(plan).get(str(run))
    if last and last[stage] != _request(plan, run)[stage]:
        raise TabencError(f"{run} belongs to a later config or code; start the workflow again")


def last_start(plan: Plan) -> float:
    """When the last start with anything to do began, by the clock of the study's disk."""
    return _file(plan).stat().st_mtime if _file(plan).exists() else float("inf")


def runs_ever_planned(plan: Plan) -> set[str]:
    """The names of the runs that any start has asked for, or that have left a log."""
    logs = plan.folder.home / "logs/train"
    logged = (log.relative_to(logs).with_suffix("") for log in logs.glob("*/*/seed*.log"))
    return {*records.read_if_whole(_file(plan)).get("runs", ()), *map(str, logged)}


class LastEdit:
    """The edit that led to a plan's code, as far as the study's starts show it."""

    def __init__(self, plan: Plan) -> None:
        history = _code_history(plan)
        self._started = [
            replace(plan, code=plan.code | one["stages"], defined=one["defined"]) for one in history
        ]
        # To come back to earlier code is to undo an edit, so only its first start counts.
        first = history.index(_code(plan)) if _code(plan) in history else len(history)
        self._before = self._started[first - 1] if first else None

    @property
    def is_on_record(self) -> bool:
        """Whether a start from before the edit is."""
        return self._before is not None

    def came_after(self, was_current: Callable[[Plan], bool]) -> bool:
        """Whether a result was current just before the edit.

        If no start before the edit is on record, that is any result which no later start made.
        """
        if self._before:
            return was_current(self._before)
        return not any(map(was_current, self._started))


@cache
def _requests(plan: Plan) -> dict[str, dict[str, str]]:
    return {str(run): _request(plan, run) for run in plan.study.runs()}


def _request(plan: Plan, run: RunId) -> dict[str, str]:
    """Hashes of what the plan asks of a run: its settings alone, and each job's whole basis."""
    settings, training, testing = _shared_request(plan, run._replace(encoding="", seed=0))
    train = digest([training, plan.training(run)["code"]])
    return {"settings": settings, "train": train, "evaluate": f"{train} {testing}"}


@cache
def _shared_request(plan: Plan, run: RunId) -> tuple[str, str, str]:
    data = plan.study.experiments[run.experiment].data
    learnt = [data.train, data.validation, *(lesson.train for lesson in data.curriculum)]
    sources = list(map(plan.source, learnt))
    settings = digest([plan.shared_training(run)["settings"], [x["settings"] for x in sources]])
    tests = {name: plan.source(one) for name, one in data.test.items()}
    return settings, digest([settings, sources]), digest([plan.decoding(run.experiment), tests])


def _keep_weights(plan: Plan) -> Record:
    return plan.study.execution.model_dump(mode="json", include={"keep_weights"})


def _code(plan: Plan) -> Record:
    """The code that weights and predictions can depend on."""
    return {
        "stages": {name: plan.code[name] for name, stage in STAGES.items() if stage.version},
        "defined": {k: v for k, v in plan.defined.items() if k.split()[0] in KINDS.values()},
    }


def _last_requests(plan: Plan) -> dict[str, dict[str, str]]:
    return records.read_if_whole(_file(plan)).get("last", {})


def _code_history(plan: Plan) -> list[Record]:
    return records.read_if_whole(_file(plan)).get("code", [])


def _file(plan: Plan) -> Path:
    return plan.folder.state / "starts.json"
