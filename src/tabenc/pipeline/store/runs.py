"""A run's folder.

Snakemake deletes a job's outputs when the job starts or fails. So run.json is only a copy, and
its original lies under records/, where no rule names it.
"""

from pathlib import Path

from tabenc.core.files import copy_file, remove, write_json
from tabenc.pipeline.identity.basis import Basis
from tabenc.pipeline.store import records
from tabenc.pipeline.store.records import Record

RUN, EVALUATION = "run.json", "evaluation.json"
RECORDS = "records"  # the originals, and the key files


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.records = path / RECORDS
        self.work = path / "work"  # the lock and the checkpoints; no finished run needs it
        self.lease = self.work / "lease"

    @property
    def model(self) -> Path:
        return self.path / "model"

    @property
    def checkpoints(self) -> Path:
        """The folder of the checkpoints. Format 1 named it after a hash."""
        return next((path.parent for path in self.work.glob(f"*/{RUN}")), self.work / "training")

    @property
    def storing(self) -> Path:
        """In the store: the record of when the folder went there, and whether as deleted."""
        return self.records / "stored.json"

    def published(self) -> Record:
        """run.json, or an empty record if it is missing or damaged."""
        return records.read_if_whole(self.path / RUN)

    def record(self) -> Record:
        """Of the finished run, or an empty record. Raises if every copy of it is damaged."""
        for path in self._copies():
            if record := records.read_if_whole(path):
                return record
        for path in self._copies():
            records.read(path)
        return {}

    def begun(self) -> Record:
        """Of the training that the checkpoints belong to, or an empty record."""
        return records.read(self.checkpoints / RUN)

    def contents(self) -> Record:
        """Of the run that the folder holds, finished or not."""
        return self.record() or self.begun()

    def save(self, record: Record) -> None:
        remove(self.path / RUN)  # it is read first, so it must never be older than the original
        write_json(self.records / RUN, record)
        self.publish()

    def publish(self) -> None:
        """Make run.json and its original from whichever copy is whole."""
        whole = next(path for path in self._copies() if records.read_if_whole(path))
        for path in (self.records / RUN, self.path / RUN):
            copy_file(whole, path)
        remove(self.work / RUN)

    def forget(self) -> None:
        """Delete the records and the predictions of the finished run. Its model stays."""
        for path in self._copies():
            remove(path)
        for folder in (self.path, self.work, self.records):
            remove(folder / EVALUATION)
            remove(folder / "predictions")

    def _copies(self) -> list[Path]:
        return [folder / RUN for folder in (self.path, self.records, self.work)]  # work/: format 1


def made_from(record: Record, basis: Basis) -> bool:
    """Whether a run has that basis, or had it before `tabenc accept`."""
    if not record or record["basis"]["settings"] != basis["settings"]:
        return False
    return any(one["code"] == basis["code"] for one in [record["basis"], *record["accepted"]])
