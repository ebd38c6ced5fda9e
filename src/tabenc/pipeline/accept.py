"""Declare that an edit of the code changes no result, so that nothing is trained again for it."""

import os
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from tabenc.config.experiment import RunId
from tabenc.core.files import digest, write_json
from tabenc.pipeline.plan import Basis, Plan
from tabenc.pipeline.state import EVALUATION, RUN, change, edited_files, stored
from tabenc.training.watch import WORK, is_being_written

ACCEPTED = "accepted as current"


def accept(plan: Plan, reason: str) -> Counter[str]:
    """Count what became of each run that is out of date.

    A run whose settings or data have changed is not accepted: it would carry a false label.
    """
    note = {"time": datetime.now(UTC).isoformat(timespec="seconds"), "reason": reason}
    outcomes = (_accept(plan, run, note) for run in plan.study.runs())
    return Counter(outcome for outcome in outcomes if outcome)


def _accept(plan: Plan, run: RunId, note: dict[str, str]) -> str | None:
    folder, basis = plan.folder.run(run), plan.run(run)
    begun = sorted((folder / WORK).glob(f"*/{RUN}"))  # beside the checkpoints of an unfinished run
    copies = [path for path in (folder / WORK / RUN, folder / RUN) if path.exists()] or begun[:1]
    if not copies:
        return None
    record, evaluation = stored(copies[0]), stored(folder / WORK / EVALUATION)
    if record["basis"]["settings"] != basis["settings"]:
        return f"not accepted, since {change(record['basis'], basis)}"
    edited = edited_files(record["basis"], basis)
    edited += _accept_predictions(evaluation, plan.evaluation(run.experiment))
    if not edited:
        return None
    if is_being_written(folder):
        return "not accepted, since a job is running; stop it, or accept again when it ends"

    record["accepted"].append(note | {"edited": edited, "code": record["basis"]["code"]})
    record |= {"basis": basis, "planned": plan.time}
    for path in copies:
        _rewrite(path, record)
    for path in (folder / WORK / EVALUATION, folder / EVALUATION):
        if path.exists() and evaluation:
            _rewrite(path, evaluation)
    if copies == begun[:1]:
        begun[0].parent.rename(folder / WORK / digest(basis))
    return ACCEPTED


def _accept_predictions(evaluation: dict[str, Any], basis: Basis) -> list[str]:
    edited: set[str] = set()
    for done in evaluation.get("test_sets", {}).values():
        if done["basis"]["settings"] == basis["settings"]:
            edited.update(edited_files(done["basis"], basis))
            done["basis"] = basis
    return sorted(edited)


def _rewrite(path: Path, record: dict[str, Any]) -> None:
    """Keep the file's time, or Snakemake would run what follows it."""
    before = path.stat()
    write_json(path, record)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
