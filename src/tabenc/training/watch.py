"""One writer for a run's folder, who reports how far it is and can be asked to stop."""

import logging
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from tabenc.core.errors import TabencError
from tabenc.core.files import remove, write_json

WORK = "work"  # in a run's folder: its lock, and its checkpoints under the run's key
PROGRESS = "progress.json"
UNFINISHED = "unfinished"  # there from a job's start until it finishes, or stops when asked to
logger = logging.getLogger(__name__)


class Stopped(TabencError):
    """The job was asked to stop. What it has finished is saved."""


class Watch:
    def __init__(self, folder: Path, key: str) -> None:
        self.work = folder / WORK / key
        self.handover = folder / WORK / "handover"
        self.signalled = False
        self._looked = 0.0
        self._first: tuple[int, float] | None = None

    def check(self) -> None:
        """Called wherever it is safe to stop."""
        if self.signalled or self.handover.exists():
            raise Stopped("stopped; the same command goes on from here")

    def report(self, step: int, steps: int) -> None:
        """As `check`, between training steps, where the file system is asked once in a while."""
        now = time.monotonic()
        if not self.signalled and now - self._looked < 2:
            return
        self._looked = now
        first_step, began = self._first = self._first or (step, now)
        pace = (now - began) / (step - first_step) if step > first_step else None
        write_json(self.work / PROGRESS, {"step": step, "steps": steps, "seconds_per_step": pace})
        self.check()


def _lock(folder: Path) -> FileLock:
    # The system frees such a lock when its holder dies, however it dies.
    return FileLock(folder / WORK / "lock")


def is_being_written(folder: Path) -> bool:
    if not (folder / WORK).is_dir():
        return False
    try:
        with _lock(folder).acquire(blocking=False):
            return False
    except Timeout:
        return True


@contextmanager
def sole_writer(folder: Path, key: str) -> Iterator[Watch]:
    """Take a run's folder. A job that has it already is asked to save and hand it over.

    That job has outlived the Snakemake that started it, and waiting for it would leave a GPU idle.
    """
    watch, lock = Watch(folder, key), _lock(folder)
    (folder / WORK).mkdir(parents=True, exist_ok=True)
    while not lock.is_locked:
        try:
            lock.acquire(timeout=1)
        except Timeout:
            if not watch.handover.exists():
                logger.warning("another job is writing %s; asking it to hand over", folder)
                watch.handover.touch()
    watch.handover.unlink(missing_ok=True)

    def ask_to_stop(*_: Any) -> None:  # only a flag, so a second signal cannot cut a save short
        watch.signalled = True

    before = {s: signal.signal(s, ask_to_stop) for s in (signal.SIGTERM, signal.SIGINT)}
    try:
        watch.work.mkdir(exist_ok=True)
        (watch.work / UNFINISHED).touch()
        yield watch
        remove(watch.work)
    except Stopped:
        (watch.work / UNFINISHED).unlink()
        raise
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
        lock.release()
