"""`tabenc prune`: delete the results that the config no longer asks for."""

from collections.abc import Collection, Iterator
from pathlib import Path

from tabenc.config.experiment import RunId
from tabenc.core.errors import TabencError
from tabenc.core.files import remove_at_once, remove_empty_parents
from tabenc.pipeline.history import has_the_last_settings, runs_ever_planned
from tabenc.pipeline.old_formats.folders import in_the_store
from tabenc.pipeline.plan import Plan
from tabenc.pipeline.state import State
from tabenc.pipeline.storage.lock import is_being_written
from tabenc.pipeline.storage.runs import RunFolder

NOT_THE_LAST = (
    "the study's last start asked for other runs than this config does, so `tabenc prune` deletes "
    "nothing. Give it the --configfile and --config of that start, or start this config first"
)


def unwanted(plan: Plan) -> dict[Path, int]:
    """The folder and the bytes of each result that can go. A user's own copy is never one."""
    state, runs = State(plan), plan.study.runs()
    paths = [path for run in runs for path in _other_results(state, run)]
    for name in runs_ever_planned(plan).difference(map(str, runs)):
        folder = RunFolder(plan.folder.run(name))
        paths += [folder.path] if folder.path.exists() and not is_being_written(folder) else []
        paths += in_the_store(plan.folder, name)
    return {path: _size(path) for path in sorted(paths)}


def _other_results(state: State, run: RunId) -> Iterator[Path]:
    """The folders of a planned run's results that are not wanted, and that no job is writing.

    One with the run's settings stays until its successor has finished: `accept` may yet keep it.
    """
    folder = state.folder(run)
    spared = [state.wanted(run), *([] if state.trained(run) else state.with_the_same_settings(run))]
    for found in state.results(run):
        result = found.result
        is_the_whole_folder = result.path == folder.path  # until a start has migrated it
        in_use = found in spared or (result.shown and is_being_written(folder))
        if not (in_use or is_the_whole_folder):
            yield result.path if result.path.exists() else result.checkpoints


def prune(plan: Plan, folders: Collection[Path]) -> None:
    """Delete those of the `unwanted` folders, and the folders that this leaves empty."""
    if folders and not has_the_last_settings(plan):
        raise TabencError(NOT_THE_LAST)
    for folder in folders:
        if folder.parent.name in ("keys", "work"):
            RunFolder(folder.parents[1]).delete(folder.name)
        else:
            remove_at_once(folder)
            remove_empty_parents(folder, plan.folder.home)


def readable(size: float) -> str:
    """Bytes, as in `1.2 MB`."""
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:,.1f} MB"


def _size(folder: Path) -> int:
    files = (file.lstat() for file in folder.rglob("*") if not file.is_dir())
    return sum({file.st_ino: file.st_size for file in files}.values())  # a hard link counts once
