"""`tabenc prune`: delete the runs that the config no longer asks for."""

from contextlib import suppress
from pathlib import Path

from tabenc.core.files import remove
from tabenc.pipeline.plan import Plan
from tabenc.pipeline.state import State
from tabenc.pipeline.store.lock import is_being_written
from tabenc.pipeline.store.runs import RunFolder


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
    folders = (RunFolder(path) for path in paths if path not in wanted)
    return {
        one.path: _size(one.path) for one in folders if _is_a_run(one) and not is_being_written(one)
    }


def prune(plan: Plan, folder: Path) -> None:
    """Delete one of the `unwanted` folders, and the folders that this leaves empty."""
    doomed = plan.folder.home / ".pruned"  # so that a kill leaves no part of a run in its place
    remove(doomed)
    remove(folder.rename(doomed))
    with suppress(OSError):
        for parent in folder.relative_to(plan.folder.home).parents[:-1]:
            (plan.folder.home / parent).rmdir()


def readable(size: float) -> str:
    """Bytes, as in `1.2 MB`."""
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:,.1f} MB"


def _is_a_run(folder: RunFolder) -> bool:
    """Whether tabenc made the folder. A user's copy of `seed0` as `seed0-backup` is not its own."""
    seed = next(
        name for name in (folder.path.name, folder.path.parent.name) if name.startswith("seed")
    )
    return seed.removeprefix("seed").isdecimal()


def _size(folder: Path) -> int:
    return sum(file.lstat().st_size for file in folder.rglob("*") if not file.is_dir())
