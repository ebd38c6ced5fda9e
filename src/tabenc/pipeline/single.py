"""One run outside the workflow, through the same jobs."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tabenc.config.experiment import RunId
from tabenc.config.load import merge, override, read_yaml
from tabenc.config.study import Folder, Study
from tabenc.core.errors import TabencError
from tabenc.encoding.grid import Encoding
from tabenc.pipeline import data, runs
from tabenc.pipeline.plan import Plan, open_study
from tabenc.pipeline.state import RUN, change, step_change, stored
from tabenc.training.watch import WORK

PAPER = {
    "data": {
        "train": {"synthetic": "train"},
        "validation": {"synthetic": "validation", "n": 1000},
        "test": {"in_domain": {"synthetic": "in_domain", "n": 1}},
    }
}
NAME = "run"


class _OneRun(Folder):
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
    """A config's experiment, or the paper's synthetic one, narrowed to one encoding and seed."""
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
    chosen["data"] = chosen["data"] | {"test": PAPER["data"]["test"]}  # `tabenc evaluate` tests
    config |= {"experiments": {NAME: chosen}, "analysis": {}, "device": device}
    return Plan.make(config, Path("train"), _OneRun(out)), run


def _is_of_study(setting: str) -> bool:
    return setting.partition("=")[0].split(".")[0] in Study.model_fields


def train(plan: Plan, run: RunId, replace: bool) -> dict[str, Any]:
    """Prepare the data, and train or go on training. Returns the run's record."""
    out = plan.folder.root
    if out.is_dir() and any(out.iterdir()) and not (plan.folder.state).is_dir():
        raise TabencError(f"{out} holds other files; give --out a new or empty folder")
    for path in () if replace else (out / WORK).glob(f"**/{RUN}"):
        if reason := change(stored(path)["basis"], plan.run(run)):
            raise TabencError(f"{out} holds another run ({reason}); add --replace, or change --out")
    plan.folder.state.mkdir(parents=True, exist_ok=True)
    for split, source in plan.study.experiments[NAME].data.splits.items():
        if (dataset := plan.downloaded(source)) and step_change(plan, "download", dataset):
            data.download(plan, dataset)
        if step_change(plan, "generate", NAME, split):
            data.generate(plan, NAME, split)
    if step_change(plan, "check", NAME):
        data.check(plan, NAME)
    runs.train(plan, run)
    return stored(out / RUN)
