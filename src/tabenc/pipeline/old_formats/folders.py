"""Run folders with no keys/, and their migration.

Formats 1 and 2 kept a run's one result at the top of its folder, and format 2 moved the whole
folder to store/ when a setting changed. A copy of today's folder without keys/ looks the same.
"""

from collections.abc import Callable
from pathlib import Path

from tabenc.config.experiment import RunId
from tabenc.config.folder import METRICS, Folder
from tabenc.core.files import (
    atomic,
    copy_file,
    digest,
    link_folder,
    remove,
    remove_at_once,
    remove_empty_parents,
    write_json,
)
from tabenc.pipeline.storage import records
from tabenc.pipeline.storage.predictions import is_whole, keep_in
from tabenc.pipeline.storage.records import Record
from tabenc.pipeline.storage.runs import (
    EVALUATION,
    KEY,
    MODEL,
    PREDICTIONS,
    RUN,
    Result,
    RunFolder,
    has_weights_of,
    predictions_in,
)

STORE = "store"


class FlatResult(Result):
    """A result whose files lie directly in a folder. It is only read, until it is migrated.

    Its `path` is that whole folder, which may be the run's own.
    """

    def __init__(self, path: Path, shown: bool, translate: Callable[[Record], Record]) -> None:
        """`translate` gives an entry of predictions what today's have."""
        self.path, self.shown, self._translate = path, shown, translate
        begun = (one for one in path.glob(f"work/*/{RUN}") if "examples" not in records.read(one))
        self.checkpoints = next(begun, path / "work/training" / RUN).parent
        self.key = digest([self.record().get(part) for part in ("basis", "planned")])

    def finished(self) -> Record:
        copies = [self.path / place / RUN for place in ("", "records", "work")]
        for path in copies:
            if record := records.read_if_whole(path):
                deleted = records.read_if_whole(self.path / "records/stored.json").get("deleted")
                return record | {"deleted": True} if deleted else record
        for path in copies:
            records.read(path)  # which raises if it is damaged
        return {}

    def evaluation(self) -> Record:
        found = records.read_if_whole(self.path / "work" / EVALUATION) or super().evaluation()
        entries = found.get("test_sets", {})
        for name, entry in entries.items():
            entries[name] = self._translate(entry) | _size(entry, self._copy(name))
        return found

    def shown_evaluation(self) -> Record:
        return self.evaluation() if records.read_if_whole(self.path / EVALUATION) else {}

    def predictions(self) -> list[tuple[Record, Path]]:
        originals = predictions_in(self.path / "records" / PREDICTIONS)
        copies = self.evaluation().get("test_sets", {})
        return [
            *((self._translate(entry), file) for entry, file in originals),
            *((entry, self._copy(name)) for name, entry in copies.items()),
        ]

    def _copy(self, test_set: str) -> Path:
        return self.path / PREDICTIONS / f"{test_set}.jsonl"


def _size(entry: Record, file: Path) -> Record:
    """Format 1 recorded none. A file that ends in a line break counts as whole."""
    if "bytes" in entry:
        return {}
    text = file.read_bytes() if file.is_file() else b""
    return {"bytes": len(text) if text.endswith(b"\n") else None}


def is_flat(folder: RunFolder) -> bool:
    """Whether the files at the top of the folder may be the only ones of their result."""
    if not (pointer := folder.pointer()):
        return folder.path.exists()
    if pointer["shown"] and folder.has_record_of(Result(folder.path, pointer["shown"], shown=True)):
        return False
    if not (top := records.read_if_whole(folder.path / RUN)):
        return False
    # A user may have unpacked another copy of the run over this one.
    return not any(_is_the_same_training(top, one.finished()) for one in folder.results())


def _is_the_same_training(one: Record, other: Record) -> bool:
    return all(one.get(part) == other.get(part) for part in ("planned", "weights_sha256"))


def in_the_store(study_folder: Folder, run: RunId | str) -> list[Path]:
    """The folders of the run's other results. A user's copy of one has a name that is no key."""
    place = study_folder.home / f"{STORE}/{run}"
    return (
        sorted(one for one in place.iterdir() if KEY.fullmatch(one.name)) if place.is_dir() else []
    )


def migrate(folder: RunFolder, flat: FlatResult) -> None:
    """Give the result its place under keys/. Only the holder of the run's lock may call this.

    Nothing is deleted until the new place is whole, and each step can be done again after a kill.
    """
    result = Result(folder.path, flat.key)
    unpacked_over_another = flat.path == folder.path and bool(folder.pointer())
    if (record := flat.finished()) and not records.read_if_whole(result.path / RUN):
        with atomic(result.path) as scratch:
            _copy_result(flat, record, scratch)
            if unpacked_over_another and not has_weights_of(scratch, record):
                remove(scratch / MODEL)
    if flat.checkpoints.is_dir() and not result.checkpoints.exists():
        flat.checkpoints.rename(result.checkpoints)
    if flat.path == folder.path:
        if unpacked_over_another:
            folder.clear()
        else:
            folder.point_to(flat.key if result.record() else None)
        for name in ("records", f"work/{RUN}", f"work/{EVALUATION}"):
            remove(folder.path / name)
    else:
        remove_at_once(flat.path)
        remove_empty_parents(flat.path, top=flat.path.parents[4])


def _copy_result(flat: FlatResult, record: Record, target: Path) -> None:
    write_json(target / RUN, record)
    if flat.model.is_dir():
        link_folder(flat.model, target / MODEL)
    if (flat.path / METRICS).is_file():
        copy_file(flat.path / METRICS, target / METRICS)
    for entry, file in reversed(flat.predictions()):  # so that an original replaces its copy
        if is_whole(file, entry):
            keep_in(target / PREDICTIONS, entry, file)
    if evaluation := flat.evaluation():
        write_json(target / EVALUATION, evaluation)
