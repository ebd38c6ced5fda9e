"""The plan of a start, from the config and the command line that Snakemake has read."""

import gc
import os
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from tabenc.config.load import DEFAULT, read_yaml
from tabenc.pipeline.plan import RUN_RULES, Forced, Plan
from tabenc.pipeline.store.runs import EVALUATION, RUN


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
    for run in plan.study.runs() if files else ():
        for rule, output in zip(RUN_RULES, (RUN, EVALUATION), strict=True):
            if str(plan.folder.run(run) / output) in files:
                forced.add(f"{rule} {run}")
    return Forced(forced)
