"""The jobs that belong to no run. Each leaves a stamp: its basis, and its files' checksums."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tabenc.config.folder import Folder
from tabenc.core.errors import TabencError
from tabenc.core.files import digest, sha256, visible_files, write_json
from tabenc.pipeline.identity.basis import Basis, first_few, stale_reason
from tabenc.pipeline.storage import records
from tabenc.pipeline.storage.records import Record


@dataclass(frozen=True)
class Step:
    folder: Folder
    name: tuple[str, ...]  # as in ("generate", experiment, split)
    basis: Basis
    outputs: tuple[Path, ...] = ()  # files and folders
    measured: tuple[Path, ...] = ()  # inputs that can come out otherwise from one basis

    def record(self) -> Record:
        """The stamp, or an empty record if there is none."""
        return records.read_if_whole(self.folder.stamp(*self.name))

    def stale_reason(self) -> str | None:
        """Why the step must run, or None if its files are whole and current."""
        record = self.record()
        if reason := stale_reason(record.get("basis"), self.basis):
            return reason
        if record["measured"] != self._measured():
            return "its inputs were made again"
        if not all(path.exists() for path in self._checksums(record)):
            return "one of its files is missing"
        if damaged := self.damaged():
            return f"{first_few(list(map(str, damaged)))} was cut short or changed"
        return None

    def damaged(self) -> list[Path]:
        """The outputs that are there, and are no longer what the step wrote."""
        written = self._checksums(self.record()).items()
        return [path for path, checksum in written if path.is_file() and sha256(path) != checksum]

    def intact(self) -> list[Path]:
        """The outputs that are still what the step wrote, even if that is out of date."""
        written = self._checksums(self.record()).items()
        return [path for path, checksum in written if path.is_file() and sha256(path) == checksum]

    def made(self, files: Collection[Path]) -> bool:
        """Whether these of its outputs are whole and current, whatever became of the others."""
        record = self.record()
        if record.get("basis") != self.basis or record["measured"] != self._measured():
            return False
        written = self._checksums(record)
        return all(written.get(x) == (sha256(x) if x.is_file() else None) for x in files)

    def require_current(self) -> None:
        """Raise unless the step's files are whole and current, so that no job builds on others."""
        if reason := self.stale_reason():
            raise TabencError(f"{self} is out of date ({reason}); start the workflow again")

    @contextmanager
    def stamping(self) -> Iterator[Record]:
        """Do the step in this block, which may add to the stamp. A failure leaves no stamp."""
        stamp = self.folder.stamp(*self.name)
        record = {"format": records.FORMAT, "basis": self.basis, "measured": self._measured()}
        stamp.unlink(missing_ok=True)
        yield record
        files = (file for output in self.outputs for file in visible_files(output))
        record["files"] = {str(file.relative_to(self.folder.root)): sha256(file) for file in files}
        write_json(stamp, record)

    def _checksums(self, record: Record) -> dict[Path, str]:
        if "files" in record:
            return {self.folder.root / name: checksum for name, checksum in record["files"].items()}
        return {self.outputs[0]: record["sha256"]} if "sha256" in record else {}  # a lone file

    def _measured(self) -> str:
        return digest([sha256(path) for path in self.measured if path.is_file()])

    def __str__(self) -> str:
        return f"the step `{' '.join(self.name)}`"


def pin(folder: Folder, name: str, checksum: str) -> None:
    """Raise unless a download is what the study first got: runs know it only by its name."""
    if (first := pinned(folder, name)) is None:
        write_json(_pin_file(folder, name), {"format": 1, "name": name, "sha256": checksum})
    elif first != checksum:
        raise TabencError(
            f"{name} has changed since this study first used it. Keep a copy of the version that "
            "you want, and name its path in the config"
        )


def pinned(folder: Folder, name: str) -> str | None:
    """The checksum that a download had when the study first used it."""
    return records.read(_pin_file(folder, name)).get("sha256")


def _pin_file(folder: Folder, name: str) -> Path:
    return folder.state / "pins" / f"{digest(name)}.json"
