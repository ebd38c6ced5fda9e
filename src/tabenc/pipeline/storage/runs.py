"""A run's folder, which keeps a result for each setting that the run was ever trained with.

    keys/<key>/          a finished result. It stays there until it is pruned
    keys/shown.json      which result the files at the top are copies of
    work/<key>/          the checkpoints of a result that is being trained
    run.json, model/ …   copies of the result that the config asks for

Snakemake deletes a job's outputs when the job starts or fails, so the rules name only the copies.
"""

import os
import re
from itertools import chain, count
from pathlib import Path

from tabenc.config.folder import EVENTS, METRICS
from tabenc.core.files import (
    atomic,
    copy_file,
    link_folder,
    remove,
    remove_at_once,
    sha256,
    write_json,
)
from tabenc.core.hub import WEIGHTS
from tabenc.pipeline.storage import records
from tabenc.pipeline.storage.records import Record

RUN, EVALUATION = "run.json", "evaluation.json"
MODEL, PREDICTIONS = "model", "predictions"
KEY = re.compile(r"[0-9a-f]{16}(-\d+)?")


class Result:
    """What one training of a run has made: checkpoints at first, then a model and predictions."""

    def __init__(self, run_folder: Path, key: str, shown: bool = False) -> None:
        self.key, self.shown = key, shown
        self.path = run_folder / f"keys/{key}"
        self.checkpoints = run_folder / f"work/{key}"
        self._top = run_folder

    @property
    def model(self) -> Path:
        return self.path / MODEL

    def finished(self) -> Record:
        """The record of the finished training, or an empty one. Raises if no copy is whole."""
        if record := records.read_if_whole(self.path / RUN):
            return record
        damaged = self.shown and (self.path / RUN).exists()
        copy = records.read_if_whole(self._top / RUN) if damaged else {}
        return copy or records.read(self.path / RUN)

    def begun(self) -> Record:
        """The record of the training that the checkpoints belong to, or an empty one."""
        return records.read(self.checkpoints / RUN)

    def record(self) -> Record:
        """The record of the training, finished or not."""
        return self.finished() or self.begun()

    def rewrite(self, record: Record) -> None:
        """Replace the record that `record` returns."""
        write_json((self.path if records.is_finished(record) else self.checkpoints) / RUN, record)

    def evaluation(self) -> Record:
        """The record of which predictions were last asked for, or an empty one."""
        return records.read_if_whole(self.path / EVALUATION)

    def shown_evaluation(self) -> Record:
        """Its copy at the top of the run's folder, or an empty record."""
        return records.read_if_whole(self._top / EVALUATION)

    def predictions(self) -> list[tuple[Record, Path]]:
        """The record and the file of each set of predictions that was decoded, whole or not."""
        return predictions_in(self.path / PREDICTIONS)


class RunFolder:
    """The results of one encoding and seed, and the copies of one of them."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.work = path / "work"  # no finished run needs it
        self.lease = self.work / "lease"
        self._pointer = path / "keys/shown.json"

    def pointer(self) -> Record:
        """The keys, or None, of the result that is `shown` and of the one shown `before`."""
        return records.read_if_whole(self._pointer)

    def results(self) -> list[Result]:
        """Every result, finished or not."""
        keys = sorted({*_keys_in(self._pointer.parent), *_keys_in(self.work)})
        shown = self.pointer().get("shown")
        return [Result(self.path, key, key == shown) for key in keys]

    def new_result(self, key: str) -> Result:
        """An empty result under that key, which is numbered if a deleted result has it."""
        names = chain([key], (f"{key}-{number}" for number in count(2)))
        return next(one for name in names if not (one := Result(self.path, name)).record())

    def shown_record(self) -> Record:
        """The record of the result that is shown, or an empty one."""
        key = self.pointer().get("shown")
        return Result(self.path, key).record() if key else records.read_if_whole(self.path / RUN)

    def has_record_of(self, result: Result) -> bool:
        """Whether the record and the curves of a finished result are at the top."""
        try:
            same = (self.path / RUN).read_bytes() == (result.path / RUN).read_bytes()
        except FileNotFoundError:
            return False
        return result.shown and same and self._has_curves_of(result)

    def has_model_of(self, result: Result) -> bool:
        """Whether each file of the result's model is at the top too.

        All weights of an experiment have one size, but a link also shares its original's time.
        """
        top = self.path / MODEL
        names = _names_in(result.model)
        return all(_size_and_time(result.model, x) == _size_and_time(top, x) for x in names)

    def show(self, result: Result) -> None:
        """Make the top of the folder that result's. Only the holder of the lock may call this."""
        if self.pointer().get("shown") != result.key:
            self.clear()
        if record := result.finished():
            if not records.read_if_whole(result.path / RUN):
                result.rewrite(record)
            self.restore_model(result)
            self._copy_model_and_curves(result)
            copy_file(result.path / RUN, self.path / RUN)
        self.point_to(result.key)

    def clear(self) -> None:
        """Delete the copies at the top. The result that they are copies of stays."""
        if key := self.pointer().get("shown"):
            self.restore_model(Result(self.path, key, shown=True))
        for name in (EVALUATION, RUN, PREDICTIONS, MODEL, METRICS):
            remove(self.path / name)
        for path in [*self.path.glob(f"{EVENTS}.*"), *self.path.glob(".partial-*")]:
            remove(path)
        self.point_to(None)

    def restore_model(self, result: Result) -> None:
        """Give the result its model back, if only the copy at the top is whole."""
        top = self.path / MODEL
        files = [(_size_and_time(top, x), _size_and_time(result.model, x)) for x in _names_in(top)]
        if all(copy == original for copy, original in files):
            return
        record = result.finished()
        cut_short = any(copy[:1] > original[:1] for copy, original in files)
        if has_weights_of(self.path, record) and (
            cut_short or not has_weights_of(result.path, record)
        ):
            link_folder(top, result.model)

    def delete(self, key: str) -> None:
        """Delete a result and its copies. A kill leaves no part of it in its place."""
        if self.pointer().get("shown") == key:
            self.clear()
        result = Result(self.path, key)
        for path in (result.checkpoints, result.path):
            remove_at_once(path)

    def point_to(self, key: str | None) -> None:
        """Record which result the files at the top are copies of."""
        now = self.pointer()
        before = now.get("before") if now.get("shown") in (None, key) else now["shown"]
        if now != (pointer := {"format": records.FORMAT, "shown": key, "before": before}):
            write_json(self._pointer, pointer)

    def finish(self, result: Result, trained: Path, record: Record) -> None:
        """Make the model and the curves in `trained` the finished result, and show it.

        A kill on the way leaves either a whole result or one that can be resumed.
        """
        with atomic(result.path) as scratch:
            copy_file(trained / METRICS, scratch / METRICS)
            if record["status"] == "finished":
                link_folder(trained / MODEL, scratch / MODEL)
            write_json(scratch / RUN, record)
            if result.finished():  # a forced job replaces it
                self.clear()
                remove(result.path / RUN)
        self.show(result)
        leftovers = (
            path for place in ("", "keys/") for path in self.path.glob(f"{place}.partial-*")
        )
        for path in (result.checkpoints, *leftovers):
            remove(path)

    def _has_curves_of(self, result: Result) -> bool:
        original, copy = (_size_and_time(one, METRICS) for one in (result.path, self.path))
        return not original or original[:1] == copy[:1]

    def _copy_model_and_curves(self, result: Result) -> None:
        if result.model.is_dir():
            link_folder(result.model, self.path / MODEL)
        if not self._has_curves_of(result):
            from tabenc.training.curves import write_events

            copy_file(result.path / METRICS, self.path / METRICS)
            write_events(self.path)


def has_weights_of(folder: Path, record: Record) -> bool:
    """Whether the model in the folder is the one that the record's training saved."""
    weights = folder / MODEL / WEIGHTS
    return bool(record) and weights.is_file() and sha256(weights) == record.get("weights_sha256")


def predictions_in(folder: Path) -> list[tuple[Record, Path]]:
    """Each file of predictions in the folder that has a record beside it, with that record."""
    paths = sorted(folder.glob("[!.]*.json"))
    found = ((records.read_if_whole(path), path.with_suffix(".jsonl")) for path in paths)
    return [(entry, file) for entry, file in found if entry]


def _size_and_time(folder: Path, name: str) -> tuple[int, ...]:
    """Those of a file, or nothing if it is missing."""
    try:
        found = os.stat(f"{folder}/{name}")  # noqa: PTH116 (a start asks 50,000 times)
    except FileNotFoundError:
        return ()
    return found.st_size, found.st_mtime_ns


def _names_in(folder: Path) -> list[str]:
    try:
        return [name for name in os.listdir(folder) if not name.startswith(".")]  # noqa: PTH208
    except FileNotFoundError:
        return []


def _keys_in(folder: Path) -> list[str]:
    """The names in it that are keys. A user's copy, or the lock, has another name."""
    return [name for name in _names_in(folder) if KEY.fullmatch(name)]
