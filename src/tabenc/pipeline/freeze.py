"""A copy of the plan, the library and the scripts, from which every job runs.

A job may start days after it was planned, and a run may span many jobs. Running them from a copy
lets the study's owner go on editing: each result comes from exactly the code that its record names.
"""

import os
import shlex
import shutil
from pathlib import Path
from typing import Any

from tabenc.core.errors import TabencError
from tabenc.core.files import atomic, digest, write_json, write_text
from tabenc.pipeline.code import PACKAGE, fingerprint, fingerprints
from tabenc.pipeline.plan import Plan

PLAN = "plan.json"
LAUNCH = "launch.sh"  # `sh launch.sh train LOG ARGUMENTS` runs the frozen train.py


def freeze(plan: Plan, scripts: Path, python: str, dry_run: bool = False) -> Path:
    """The copy's folder, which is named after its contents and never changes."""
    own = {Path("extensions", str(n), f.name): f for n, f in enumerate(plan.study.extensions)}
    files = {place: (file, fingerprint(file)) for place, file in own.items()}
    for path, code in plan.code.items():
        if (PACKAGE / path).is_file():
            files[Path("tabenc", path)] = PACKAGE / path, code
    for path, code in fingerprints(scripts).items():
        files[Path("scripts", path)] = scripts / path, code
    record, codes = plan.record(), {str(place): code for place, (_, code) in files.items()}
    copy = plan.folder.state / "frozen" / digest([record, codes, python])
    if dry_run:
        return copy
    if not copy.exists():
        record["study"]["extensions"] = [str(copy / place) for place in own]
        _write(copy, files, record, python)
    os.utime(copy / PLAN, (plan.time, plan.time))
    return copy


def _write(
    copy: Path, files: dict[Path, tuple[Path, str]], record: dict[str, Any], python: str
) -> None:
    with atomic(copy) as scratch:
        for place, (file, code) in files.items():
            (scratch / place).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, scratch / place)
            if fingerprint(scratch / place) != code:
                raise TabencError(f"{file} was edited while the workflow was starting; start again")
        write_json(scratch / PLAN, record)
        write_text(scratch / LAUNCH, _launcher(shlex.quote(str(copy)), shlex.quote(python)))


def _launcher(copy: str, python: str) -> str:
    return (
        'script="$1" log="$2"; shift 2\n'
        f'export PYTHONPATH={copy}"${{PYTHONPATH:+:$PYTHONPATH}}"\n'
        f'exec {python} -P {copy}/scripts/"$script".py {copy}/{PLAN} "$@" 3>&2 2>>"$log"\n'
    )
