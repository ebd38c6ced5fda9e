"""A copy of the plan, the library, the extensions and the workflow, from which every job runs.

A job may start days after it was planned, and a run may span many jobs. Running them from a copy
lets the study's owner go on editing: each result comes from exactly the code that its record names.
"""

import shlex
import shutil
from pathlib import Path
from typing import NamedTuple

from tabenc.core.errors import TabencError
from tabenc.core.files import atomic, digest, sha256, visible_files, write_json, write_text
from tabenc.pipeline.identity.code import PACKAGE, of_stages
from tabenc.pipeline.plan import Plan

HOME = Path(".snakemake/tabenc")  # not under results/, which a dry run must leave alone
WORKFLOW = Path("tabenc/template/workflow")  # in the copy, as in a wheel


class Frozen(NamedTuple):
    library: Path  # the folder to put on Python's path
    plan: Path

    @property
    def launcher(self) -> Path:
        """`sh LAUNCHER scripts/train.py LOG ARGUMENTS` runs the frozen copy of that script."""
        return self.plan.with_suffix(".sh")

    def write_plan(self, plan: Plan) -> None:
        record = plan.record()
        record["study"]["extensions"] = [str(self.library / place) for place in _extensions(plan)]
        write_json(self.plan, record)


def freeze(plan: Plan, workflow: Path, python: str) -> Frozen:
    """Write the copy, and return its paths. Starts with the same code share that part of it."""
    files = _extensions(plan)
    for file in visible_files(PACKAGE):
        if not file.is_relative_to(PACKAGE / "template"):
            files["tabenc" / file.relative_to(PACKAGE)] = file
    for file in visible_files(workflow):
        files[WORKFLOW / file.relative_to(workflow)] = file
    checksums = {str(place): sha256(file) for place, file in files.items()}
    frozen = Frozen(
        HOME / "code" / digest([checksums, plan.code]), HOME / "plans" / f"{plan.time}.json"
    )
    if not frozen.library.exists():
        _copy(files, frozen.library, plan)
    frozen.write_plan(plan)
    write_text(frozen.launcher, _launcher(*map(shlex.quote, map(str, [*frozen, python]))))
    return frozen


def _extensions(plan: Plan) -> dict[Path, Path]:
    """The user's files, by their places in the copy."""
    return {Path("extensions", str(n), f.name): f for n, f in enumerate(plan.study.extensions)}


def _copy(files: dict[Path, Path], folder: Path, plan: Plan) -> None:
    with atomic(folder) as scratch:
        for place, file in files.items():
            (scratch / place).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, scratch / place)
        if of_stages(scratch / "tabenc") != plan.code:
            raise TabencError("the code was edited while the workflow was starting; start again")


def _launcher(library: str, plan: str, python: str) -> str:
    return (
        'script="$1" log="$2"; shift 2\n'
        f'export PYTHONPATH={library}"${{PYTHONPATH:+:$PYTHONPATH}}"\n'
        f'exec {python} -P {library}/{WORKFLOW}/"$script" {plan} "$@" 3>&2 2>>"$log"\n'
    )
