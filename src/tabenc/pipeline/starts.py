"""What a study remembers of its starts, so that `prune` and `accept` need not guess."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from tabenc.core.files import digest, write_json
from tabenc.pipeline.identity.code import STAGES
from tabenc.pipeline.plan import Plan
from tabenc.pipeline.store import records
from tabenc.pipeline.store.keys import KeyFile
from tabenc.pipeline.store.records import Record


def config_key(plan: Plan) -> KeyFile:
    """The key file that exists only if the study's last start asked for this plan's runs."""
    runs = plan.study.runs()
    variants = {(run.experiment, run.variant): run for run in runs}
    settings = [plan.training(run)["settings"] for run in variants.values()]
    basis = {"runs": digest(runs), "settings": digest(settings)}
    return KeyFile(plan.folder.state / "keys/config", {"settings": basis, "code": {}})


def remember_start(plan: Plan) -> None:
    runs = sorted({*runs_ever_planned(plan), *map(str, plan.study.runs())})
    history = _code_history(plan)
    if history[-1:] != [_code(plan)]:
        history.append(_code(plan))
    write_json(_file(plan), {"format": records.FORMAT, "runs": runs, "code": history})


def runs_ever_planned(plan: Plan) -> set[str]:
    """The names of the runs that any start has asked for. Release 0.1 left only their logs."""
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

    def came_after(self, was_current: Callable[[Plan], bool]) -> bool:
        """Whether a result was current just before the edit.

        If no start before the edit is on record, that is any result which no later start made.
        """
        if self._before:
            return was_current(self._before)
        return not any(map(was_current, self._started))


def _code(plan: Plan) -> Record:
    """The code that weights and predictions can depend on."""
    return {
        "stages": {name: plan.code[name] for name, stage in STAGES.items() if stage.version},
        "defined": {k: v for k, v in plan.defined.items() if not k.startswith("metric ")},
    }


def _code_history(plan: Plan) -> list[Record]:
    return records.read_if_whole(_file(plan)).get("code", [])


def _file(plan: Plan) -> Path:
    return plan.folder.state / "starts.json"
