"""Checkpoints on disk. The two newest are kept, in case the newer is damaged."""

import logging
import zipfile
from pathlib import Path
from typing import Any

import torch

from tabenc.core.errors import TabencError
from tabenc.core.files import atomic, remove

FORMAT = 1
logger = logging.getLogger(__name__)


def _newest_first(folder: Path) -> list[Path]:
    return sorted(folder.glob("step-*.pt"), reverse=True)


def save(folder: Path, step: int, state: dict[str, Any]) -> None:
    path = folder / f"step-{step:09d}.pt"
    try:
        with atomic(path) as scratch, scratch.open("wb") as file:
            torch.save({"format": FORMAT, **state}, file)
    except (OSError, RuntimeError) as error:  # torch reports a full disk as either
        cause = error.__context__ or error
        raise TabencError(
            f"cannot write {path} ({cause}). Free some space and start again: "
            "the run goes on from its last checkpoint"
        ) from None
    for old in _newest_first(folder)[2:]:
        old.unlink()


def load(folder: Path) -> dict[str, Any] | None:
    for unfinished in folder.glob(".partial-*"):
        remove(unfinished)
    for path in _newest_first(folder):
        if not _intact(path):
            logger.warning("%s is damaged, and is deleted", path)
            path.unlink()
            continue
        state = torch.load(path, map_location="cpu", weights_only=True)
        if state["format"] > FORMAT:
            raise TabencError(f"{path} has format {state['format']}; upgrade tabenc to read it")
        return state
    return None


def _intact(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.testzip() is None  # torch.load does not verify the checksums
    except zipfile.BadZipFile:
        return False
