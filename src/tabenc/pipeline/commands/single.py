"""`tabenc train`: one run outside the workflow, through the same jobs."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from tabenc.config.execution import Execution
from tabenc.config.experiment import RunId
from tabenc.config.folder import Folder
from tabenc.config.load import merge, override, read_yaml
from tabenc.config.study import Study
from tabenc.core.errors import TabencError
from tabenc.encoding.grid import Encoding
from tabenc.pipeline.jobs import data
from tabenc.pipeline.jobs.check import check
from tabenc.pipeline.jobs.select import migrated, put_in_place
from tabenc.pipeline.jobs.train import train as train_run
from tabenc.pipeline.plan import Plan, open_study
from tabenc.pipeline.state import State
from tabenc.pipeline.storage.lock import taken_over
from tabenc.pipeline.storage.records import Record

# An experiment needs a test set. This one is too small to draw a warning, and is never decoded.
UNUSED = {"synthetic": "in_domain", "n": 1, "rows": [1], "columns": [1], "templates": ["select"]}
PAPER = {
    "data": {
        "train": {"synthetic": "train"},
        "validation": {"synthetic": "validation", "n": 1000},
        "test": {"in_domain": UNUSED},
    }
}
NAME = "run"


class _OneRun(Folder):
    """A study's folder that is also the folder of its only run."""

    def run(self, run: RunId | str) -> Path:
        return self.root


def one_run(
    encoding: str,
    seed: int,
    out: Path,
    configfile: Path | None,
    experiment: str | None,
    changes: dict[str, Any],
    settings: Sequence[str],
    device: str,
) -> tuple[Plan, RunId]:
    """The plan of one encoding and seed of a config's experiment, or of the paper's first."""
    config = read_yaml(configfile) if configfile else {"experiments": {"synthetic": PAPER}}
    config = override(config, own := [one for one in settings if _is_of_study(one)])
    names = list(open_study(config, configfile or "train")[0].experiments)
    if (experiment is None and len(names) > 1) or experiment not in (None, *names):
        raise TabencError(f"choose an --experiment of {configfile}: {', '.join(names)}")
    chosen = merge(config["experiments"][experiment or names[0]], changes)
    if chosen.get("init_from"):
        raise TabencError("an experiment with init_from follows another; run it with snakemake")
    run = RunId(NAME, str(Encoding.parse(encoding)), seed)
    chosen |= {"encodings": run.encoding, "seeds": [seed], "sweep": {}, "budget": None}
    chosen = override(chosen, [one for one in settings if one not in own])
    chosen |= {"data": chosen["data"] | {"test": PAPER["data"]["test"]}, "baselines": {}}
    config |= {"experiments": {NAME: chosen}, "analysis": {}, "device": device}
    return Plan.make(config, Path("train"), _OneRun(out)), run


def _is_of_study(setting: str) -> bool:
    return setting.partition("=")[0].split(".")[0] in Study.model_fields


def train(plan: Plan, run: RunId, replace: bool) -> Record:
    """Prepare the data, and train or go on training. Returns the run's record."""
    out, state = plan.folder.root, State(plan)
    if out.is_dir() and any(out.iterdir()) and not plan.folder.state.is_dir():
        raise TabencError(f"{out} holds other files; give --out a new or empty folder")
    replaced = state.replaced(run)
    if replaced and not replace:
        reason = state.training_reason(run)
        raise TabencError(f"{out} holds another run ({reason}); add --replace, or change --out")
    plan.folder.state.mkdir(parents=True, exist_ok=True)
    with taken_over(state.folder(run)):  # while the data that an old record names is on disk
        migrated(state, run)
        if state.wanted(run):
            put_in_place(state.reread(), run)
    jobs: dict[str, Callable[..., None]] = {
        "download": data.download,
        "generate": data.generate,
        "check": check,
    }
    for step in plan.steps():
        stage, *names = step.name
        if stage in jobs and step.stale_reason():
            jobs[stage](plan, *names)
    plan.folder.ready.touch()
    if replaced:  # only now, so that a mistake in the new run's data costs nothing
        with taken_over(folder := state.folder(run)):
            folder.delete(replaced.result.key)
    _limit_threads(plan.study.execution)
    train_run(plan, run)
    return State(plan).trained(run)


def _limit_threads(execution: Execution) -> None:
    """As Snakemake does for a job. Unless the config says how many, a lone run takes every core."""
    if "threads" in execution.model_fields_set:
        import torch

        torch.set_num_threads(min(torch.get_num_threads(), execution.threads))
