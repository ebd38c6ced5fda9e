"""Key files, which tell Snakemake and the jobs which result a place is meant to hold."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from tabenc.core.errors import TabencError
from tabenc.core.files import digest, write_json
from tabenc.pipeline.identity.basis import Basis

FORMAT = 1


@dataclass(frozen=True)
class KeyFile:
    """Holds a basis and is named by its hash, so a changed setting is a missing file."""

    folder: Path  # of this file alone
    basis: Basis

    @cached_property
    def path(self) -> Path:
        return self.folder / f"{digest(self.basis)}.json"

    def write(self) -> None:
        for other in self._others():
            other.unlink()
        write_json(self.path, {"format": FORMAT, "basis": self.basis})

    def require(self, what: object) -> None:
        """Raise if a later start has asked for another result: a job can outlive its workflow."""
        if self._others():
            raise TabencError(f"{what} belongs to a later config or code; start the workflow again")

    def _others(self) -> list[Path]:
        return [path for path in self.folder.glob("[!.]*.json") if path != self.path]
