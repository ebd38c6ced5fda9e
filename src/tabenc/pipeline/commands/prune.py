"""`tabenc prune`: delete the runs that the config no longer asks for."""

import re
from contextlib import suppress
from pathlib import Path

from tabenc.core.errors import TabencError
from tabenc.core.files import remove
from tabenc.pipeline.plan import Plan
from tabenc.pipeline.starts import config_key, runs_ever_planned
from tabenc.pipeline.state import State
from tabenc.pipeline.store.lock import is_being_written
from tabenc.pipeline.store.runs import RunFolder

NOT_THE_LAST = (
    "the study's last start asked for other runs than this config does, so `tabenc prune` deletes "
    "nothing. Give it the --configfile and --config of that start, or start this config first"
)


def is_last_started(plan: Plan) -> bool:
    """Whether the study's last start asked for the same runs. If not, the config may be a slip."""
    return config_key(plan).path.exists()


def unwanted(plan: Plan) -> dict[Path, int]:
    """The folder and the bytes of each run that can go.

    That is never one that a job is writing, or one that `tabenc accept` would keep.
    """
    state, home = State(plan), plan.folder.home
    wanted = set()
    for run in plan.study.runs():
        result = state.result(run)
        if not state.other_run(run) and not state.was_deleted(state.own_folder(run)):
            wanted.add(plan.folder.run(run))
        if result.folder.path != plan.folder.run(run):
            wanted.add(result.folder.path)
        if not result.record and (earlier := state.before_the_edit(run)):
            wanted.add(earlier.path)
    paths = sorted([*home.glob("runs/*/*/seed*/"), *home.glob("store/*/*/seed*/*/")])
    others = [path for path in paths if path not in wanted]
    planned = runs_ever_planned(plan) if others else set()
    return {
        path: _size(path)
        for path in others
        if _is_ours(path.relative_to(home), planned) and not is_being_written(RunFolder(path))
    }


def prune(plan: Plan, folder: Path) -> None:
    """Delete one of the `unwanted` folders, and the folders that this leaves empty."""
    if not is_last_started(plan):
        raise TabencError(NOT_THE_LAST)
    doomed = plan.folder.home / ".pruned"  # so that a kill leaves no part of a run in its place
    remove(doomed)
    remove(folder.rename(doomed))
    with suppress(OSError):
        for parent in folder.relative_to(plan.folder.home).parents[:-1]:
            (plan.folder.home / parent).rmdir()


def readable(size: float) -> str:
    """Bytes, as in `1.2 MB`."""
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:,.1f} MB"


def _is_ours(folder: Path, planned: set[str]) -> bool:
    """Whether tabenc made this folder of the study. A user's copy has a name that no run had."""
    run, key = "/".join(folder.parts[1:4]), folder.parts[4:]
    return run in planned and all(re.fullmatch(r"[0-9a-f]{16}(-\d+)?", name) for name in key)


def _size(folder: Path) -> int:
    return sum(file.lstat().st_size for file in folder.rglob("*") if not file.is_dir())
