"""A run's predictions.

Each set that was ever decoded is kept under records/predictions/, with an *entry* that says which
weights answered which examples, and how. predictions/ and evaluation.json are copies of those
that the config asks for.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from tabenc.core.files import copy_file, digest, remove, write_json
from tabenc.pipeline.identity.basis import Basis, stale_reason
from tabenc.pipeline.store import records
from tabenc.pipeline.store.records import Record
from tabenc.pipeline.store.runs import EVALUATION, RunFolder


class TestSet(NamedTuple):
    """The predictions that the config asks for, on one test set."""

    name: str
    decoding: Basis
    source: str  # the key of the examples
    examples_sha256: str | None  # None until they have been generated
    same_questions: frozenset[str]  # the checksums of examples that differ only in their answers

    def stale_reason(self, entry: Record | None, weights: str) -> str | None:
        """Why the predictions of `entry` are not these, or None if they are."""
        if not entry:
            return f"test set {self.name} has no predictions"
        if entry["weights_sha256"] != weights:
            return "the run was trained again"
        known = "examples_sha256" if self.examples_sha256 else "source"
        if entry.get(known) != getattr(self, known):
            return f"test set {self.name} changed"
        return stale_reason(entry["basis"], self.decoding)

    def answered_by(self, entries: Sequence[Record], weights: str) -> Record | None:
        """The entry of predictions on these very examples, or the latest on the same questions."""
        if own := [entry for entry in entries if not self.stale_reason(entry, weights)]:
            return own[0]
        alike = [self._replace(examples_sha256=one) for one in self.same_questions]
        usable = (x for x in entries if any(not one.stale_reason(x, weights) for one in alike))
        return max(usable, key=lambda entry: entry.get("planned", 0), default=None)


class Predictions:
    """Those of one finished run. A run that diverged has none, and needs none."""

    def __init__(self, folder: RunFolder, run: Record) -> None:
        self.folder = folder
        self.weights: str = run.get("weights_sha256", "")

    def published(self, name: str) -> Path:
        return self.folder.path / "predictions" / f"{name}.jsonl"

    def original(self, entry: Record) -> Path:
        key = digest([entry[part] for part in ("basis", "weights_sha256", "examples_sha256")])
        return self.folder.records / "predictions" / f"{key}.jsonl"

    def unpublished_reason(self, wanted: Sequence[TestSet]) -> str | None:
        """Why evaluation.json and predictions/ are not what is wanted, or None if they are."""
        record = records.read_if_whole(self.folder.path / EVALUATION)
        if not record:
            return f"it has no {EVALUATION}"
        for test_set in wanted if self.weights else ():
            entry, file = record["test_sets"].get(test_set.name), self.published(test_set.name)
            if reason := test_set.stale_reason(entry, self.weights):
                return reason
            if not _is_whole(file, entry):
                return f"{file} is missing or was cut short"
        return None

    def find(self, wanted: Sequence[TestSet]) -> dict[str, Record | None]:
        """For each test set, the entry of whole predictions that answer it, if there are any."""
        kept = [entry for entry, _ in self.kept()]
        return {
            test_set.name: test_set.answered_by(kept, self.weights)
            for test_set in (wanted if self.weights else ())
        }

    def kept(self) -> list[tuple[Record, Path]]:
        """Every whole set of predictions and its file, the originals first."""
        paths = sorted(self.folder.records.glob("predictions/[!.]*.json"))
        found = [(records.read_if_whole(path), path.with_suffix(".jsonl")) for path in paths]
        return [(one, file) for one, file in found if one and _is_whole(file, one)] + self.shown()

    def shown(self) -> list[tuple[Record, Path]]:
        """The entry and the file of each whole set in predictions/."""
        record = records.read_if_whole(self.folder.path / EVALUATION)
        record = records.read_if_whole(self.folder.work / EVALUATION) or record  # format 1
        found = ((one, self.published(name)) for name, one in record.get("test_sets", {}).items())
        return [(entry, file) for entry, file in found if _is_whole(file, entry)]

    def keep(self, entry: Record, file: Path) -> None:
        """Make the predictions in `file` the originals of that entry."""
        original = self.original(entry)
        copy_file(file, original)
        size = {"format": records.FORMAT, "bytes": original.stat().st_size}
        write_json(original.with_suffix(".json"), entry | size)

    def secure(self) -> None:
        """Give an original to the predictions that are only a copy, as all are in format 1."""
        kept = self.kept()
        safe = {file for _, file in kept}
        for entry, file in kept:
            if self.original(entry) not in safe:
                self.keep(entry, file)
        remove(self.folder.work / EVALUATION)

    def publish(self, wanted: Sequence[TestSet]) -> None:
        """Write predictions/ and evaluation.json. `find` must have an entry for each test set."""
        self.secure()
        found, entries = self.find(wanted), {}
        remove(self.folder.path / EVALUATION)  # it must never vouch for other files
        for test_set in wanted:
            if entry := found.get(test_set.name):
                examples = test_set.examples_sha256 or entry["examples_sha256"]
                entries[test_set.name] = entry | {
                    "source": test_set.source,
                    "examples_sha256": examples,
                }
                if "source" not in entry or examples != entry["examples_sha256"]:
                    self.keep(entries[test_set.name], self.original(entry))
                copy_file(self.original(entry), self.published(test_set.name))
        write_json(self.folder.path / EVALUATION, {"format": records.FORMAT, "test_sets": entries})


def _is_whole(file: Path, entry: Record) -> bool:
    try:
        if "bytes" in entry:
            return file.stat().st_size == entry["bytes"]
        return file.read_bytes().endswith(b"\n")  # format 1; scoring names a missing line
    except FileNotFoundError:
        return False
