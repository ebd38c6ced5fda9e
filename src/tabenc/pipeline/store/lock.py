"""The lock that gives a run's folder one writer."""

import logging
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from tabenc.pipeline.store.runs import RunFolder
from tabenc.training.watch import Stopped, Watch

logger = logging.getLogger(__name__)


def is_being_written(folder: RunFolder) -> bool:
    if not folder.work.is_dir():
        return False
    try:
        with _lock(folder).acquire(blocking=False):
            return False
    except Timeout:
        return True


def last_job_failed(folder: RunFolder) -> bool:
    """Whether the last job to take the folder neither finished nor stopped when it was asked to."""
    return _unfinished(folder).exists()


@contextmanager
def taken_over(folder: RunFolder) -> Iterator[None]:
    """Hold the lock. A job that has it already is asked to save and hand it over.

    That job has outlived the Snakemake that started it, and waiting for it would leave a GPU idle.
    """
    lock, handover = _lock(folder), _handover(folder)
    folder.work.mkdir(parents=True, exist_ok=True)
    while not lock.is_locked:
        try:
            lock.acquire(timeout=1)
        except Timeout:
            if not handover.exists():
                logger.warning("another job is writing %s; asking it to hand over", folder.path)
                handover.touch()
    try:
        handover.unlink(missing_ok=True)
        yield
    finally:
        lock.release()


@contextmanager
def sole_writer(folder: RunFolder) -> Iterator[Watch]:
    """Hold the lock for a long job, which the yielded watch tells when to stop."""
    watch = Watch(_handover(folder))
    with taken_over(folder):
        before = {s: signal.signal(s, watch.on_signal) for s in (signal.SIGTERM, signal.SIGINT)}
        try:
            _unfinished(folder).touch()
            yield watch
            _unfinished(folder).unlink()
        except Stopped as stop:
            _unfinished(folder).unlink()
            stop.may_requeue = watch.signal == signal.SIGTERM and watch.advanced
            raise
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)


def _lock(folder: RunFolder) -> FileLock:
    return FileLock(folder.work / "lock")  # the system frees it however its holder dies


def _handover(folder: RunFolder) -> Path:
    return folder.work / "handover"


def _unfinished(folder: RunFolder) -> Path:
    return folder.work / "unfinished"
