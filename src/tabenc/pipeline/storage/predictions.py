"""A result's predictions.

Each set that was ever decoded stays with the result, beside an *entry* that says which weights
answered which questions, and how. predictions/ and evaluation.json at the top of the run's folder
are copies of those that the config asks for.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from tabenc.core.files import copy_file, digest, remove, write_json
from tabenc.pipeline.identity.basis import Basis, stale_reason
from tabenc.pipeline.identity.examples import Checksums
from tabenc.pipeline.storage import records
from tabenc.pipeline.storage.records import Record
from tabenc.pipeline.storage.runs import EVALUATION, PREDICTIONS, Result, RunFolder


class TestSet(NamedTuple):
    """The predictions that the config asks for, on one test set."""

    name: str
    decoding: Basis
    checksums: Checksums | None  # None while its examples cannot be read

    def entry(self, weights: str, planned: float, seconds: float) -> Record:
        """The entry of predictions on this set by those weights."""
        assert self.checksums
        return {
            "basis": self.decoding,
            "weights_sha256": weights,
            "examples_sha256": self.checksums.file,
            "questions_sha256": self.checksums.questions,
            "planned": planned,
            "seconds": round(seconds, 2),
        }

    def stale_reason(self, entry: Record | None, weights: str) -> str | None:
        """Why the predictions of `entry` are not these, or None if they are.

        A model never reads the answers, so predictions hold for any set with the same questions.
        """
        if not entry:
            return f"test set {self.name} has no predictions"
        if entry["weights_sha256"] != weights:
            return "the run was trained again"
        if not self.checksums or (
            entry.get("questions_sha256") != self.checksums.questions
            and entry["examples_sha256"] != self.checksums.file
        ):
            return f"test set {self.name} changed"
        return stale_reason(entry["basis"], self.decoding)


class Predictions:
    """Those of one finished result. A run that diverged has none, and needs none."""

    def __init__(self, result: Result, record: Record) -> None:
        self.result = result
        self.weights: str = record.get("weights_sha256", "")

    def whole(self) -> list[tuple[Record, Path]]:
        """The entry and the file of every set that was decoded and has not been cut short."""
        return [(entry, file) for entry, file in self.result.predictions() if is_whole(file, entry)]

    def find(self, wanted: Sequence[TestSet]) -> dict[str, tuple[Record, Path] | None]:
        """For each test set, the entry and the file of the latest predictions that answer it."""
        latest_first = sorted(self.whole(), key=lambda pair: -pair[0].get("planned", 0))

        def answering(test_set: TestSet) -> tuple[Record, Path] | None:
            current = (x for x in latest_first if not test_set.stale_reason(x[0], self.weights))
            return next(current, None)

        return {one.name: answering(one) for one in wanted} if self.weights else {}

    def last_asked_for(self) -> dict[str, Record]:
        """The entry of each test set, by name, as of the last evaluation."""
        return self.result.evaluation().get("test_sets", {})

    def missing_reason(self, wanted: Sequence[TestSet]) -> str | None:
        """Why a test set must be decoded, or None if each has predictions."""
        found, last = self.find(wanted), self.last_asked_for()
        for test_set in (one for one in wanted if not found.get(one.name, True)):
            reason = test_set.stale_reason(last.get(test_set.name), self.weights)
            return reason or f"the predictions on {test_set.name} are missing or were cut short"
        return None

    def keep(self, entry: Record, file: Path) -> None:
        """Keep the predictions in `file` with the result."""
        keep_in(self.result.path / PREDICTIONS, entry, file)

    def are_shown(self, folder: RunFolder, wanted: Sequence[TestSet]) -> bool:
        """Whether evaluation.json and predictions/ at the top of the folder are what is wanted."""
        shown = self.result.shown_evaluation().get("test_sets")
        return shown is not None and not any(
            one.stale_reason(shown.get(one.name), self.weights)
            or not is_whole(folder.path / f"{PREDICTIONS}/{one.name}.jsonl", shown[one.name])
            for one in (wanted if self.weights else ())
        )

    def show(self, folder: RunFolder, wanted: Sequence[TestSet]) -> None:
        """Write evaluation.json and predictions/. Each test set must have been decoded."""
        remove(folder.path / EVALUATION)  # it must never vouch for other files
        entries = {}
        for name, found in self.find(wanted).items():
            assert found
            entries[name], file = found
            copy_file(file, folder.path / PREDICTIONS / f"{name}.jsonl")
        write_json(self.result.path / EVALUATION, {"format": records.FORMAT, "test_sets": entries})
        copy_file(self.result.path / EVALUATION, folder.path / EVALUATION)


def keep_in(folder: Path, entry: Record, file: Path) -> None:
    """Copy a file of predictions into the folder, and write its entry beside it."""
    key = digest([entry[part] for part in ("basis", "weights_sha256", "examples_sha256")])
    copy_file(file, kept := folder / f"{key}.jsonl")
    size = {"format": records.FORMAT, "bytes": kept.stat().st_size}
    write_json(kept.with_suffix(".json"), entry | size)


def is_whole(file: Path, entry: Record) -> bool:
    try:
        return file.stat().st_size == entry.get("bytes")
    except FileNotFoundError:
        return False
