"""The plan of a start, from the config and the command line that Snakemake has read."""

import gc
import os
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from tabenc.config.load import DEFAULT, read_yaml
from tabenc.pipeline.plan import ITEMS, Forced, Plan
from tabenc.pipeline.storage.runs import EVALUATION, RUN

OF_ALL_ITEMS = ("figures", "report")  # the stages that make or need every figure and table


def make_plan(config: dict[str, Any], files: Sequence[Path]) -> Plan:
    """The plan of the config that was read from `files`, or else from config.yaml."""
    gc.set_threshold(100_000)  # a start makes millions of objects, and frees almost none
    for path in files or [DEFAULT]:
        if path.is_file():
            read_yaml(path)  # Snakemake's own reader lets a repeated key pass
    return Plan.make(config, files[0] if files else DEFAULT)


def forced_jobs(plan: Plan, named: Collection[str], stages: Mapping[str, str]) -> Forced:
    """The jobs that the command line forces.

    `named` are rules and files, and `stages` gives the stage of each rule's name.
    """
    forced = {stages[name] for name in named if name in stages}
    files = {os.path.relpath(name) for name in named if name not in stages}
    if files:
        outputs = _outputs(plan).items()
        forced |= {job for job, paths in outputs if not files.isdisjoint(map(str, paths))}
    return Forced(forced)


def asks_for_single_items(plan: Plan, named: Collection[str], stages: Mapping[str, str]) -> bool:
    """Whether a figure's or table's file is among the `named` targets, and none may need the rest.

    The report needs the rest, and so may a rule or a file of the user's, which has no stage.
    """
    files = {Path(os.path.relpath(name)) for name in named if name not in stages}
    if all(files.isdisjoint(plan.step("item", stem).outputs) for stem in ITEMS):
        return False
    if any(stages.get(name) in OF_ALL_ITEMS for name in named):
        return False
    apart = (paths for job, paths in _outputs(plan).items() if job not in OF_ALL_ITEMS)
    return not files.difference(*apart)


def _outputs(plan: Plan) -> dict[str, list[Path]]:
    """The files of each job, by its name in `Forced`."""
    steps = [*plan.steps(), *(plan.step("item", stem) for stem in ITEMS)]
    outputs = {
        " ".join(step.name): [plan.folder.stamp(*step.name), *step.outputs] for step in steps
    }
    for run in plan.study.runs():
        outputs[f"train {run}"] = [plan.folder.run(run) / RUN]
        outputs[f"evaluate {run}"] = [plan.folder.run(run) / EVALUATION]
    return outputs
