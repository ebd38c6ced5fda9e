"""What a study remembers of its starts, so that `prune` and `accept` need not guess."""

from pathlib import Path

from tabenc.core.files import digest, write_json
from tabenc.pipeline.plan import Plan
from tabenc.pipeline.store import records
from tabenc.pipeline.store.keys import KeyFile


def config_key(plan: Plan) -> KeyFile:
    """The key file that exists only if the study's last start asked for this plan's runs."""
    runs = plan.study.runs()
    variants = {(run.experiment, run.variant): run for run in runs}
    settings = [plan.training(run)["settings"] for run in variants.values()]
    basis = {"runs": digest(runs), "settings": digest(settings)}
    return KeyFile(plan.folder.state / "keys/config", {"settings": basis, "code": {}})


def remember_start(plan: Plan) -> None:
    runs = sorted({*runs_ever_planned(plan), *map(str, plan.study.runs())})
    write_json(_file(plan), {"format": records.FORMAT, "runs": runs})


def runs_ever_planned(plan: Plan) -> set[str]:
    """The names of the runs that any start has asked for. Release 0.1 left only their logs."""
    logs = plan.folder.home / "logs/train"
    logged = (log.relative_to(logs).with_suffix("") for log in logs.glob("*/*/seed*.log"))
    return {*records.read_if_whole(_file(plan)).get("runs", ()), *map(str, logged)}


def _file(plan: Plan) -> Path:
    return plan.folder.state / "starts.json"
