"""The lock that gives a run's folder one writer.

It is a lease: a file that its holder keeps renewing. The system's own locks will not do, since on
GPFS, and on Lustre with `localflock`, they hold only within one node.
"""

import logging
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from filelock import SoftFileLease, Timeout

from tabenc.pipeline.slurm.job import JobEnd
from tabenc.pipeline.storage.runs import RunFolder
from tabenc.training.watch import Stopped, Watch

LEASE_SECONDS = 90  # with no renewal; NFS may show a file's old time for 60
logger = logging.getLogger(__name__)


def lease(path: Path) -> SoftFileLease:
    """A lock for all nodes. A dead holder's is free at once on its node, and soon on the others."""
    return SoftFileLease(path, lease_duration=LEASE_SECONDS, heartbeat_interval=LEASE_SECONDS / 9)


def is_being_written(folder: RunFolder) -> bool:
    with suppress(FileNotFoundError):
        if time.time() - folder.lease.stat().st_mtime < 2 * LEASE_SECONDS:  # clocks may differ
            try:
                with lease(folder.lease).acquire(blocking=False):
                    return False
            except Timeout:
                return True
    return False


def last_job_failed(folder: RunFolder) -> bool:
    """Whether the last job to take the folder neither finished nor stopped when it was asked to."""
    return _unfinished(folder).exists()


def forget_failure(folder: RunFolder) -> None:
    _unfinished(folder).unlink(missing_ok=True)


@contextmanager
def taken_over(folder: RunFolder) -> Iterator[None]:
    """Hold the lock. A job that has it already is asked to save and hand it over.

    That job has outlived the Snakemake that started it, and waiting for it would leave a GPU idle.
    """
    lock, handover = lease(folder.lease), _handover(folder)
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
    with taken_over(folder):
        watch = Watch(
            _handover(folder), JobEnd(), partial(_is_lost, folder, folder.lease.read_bytes())
        )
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


def _is_lost(folder: RunFolder, claim: bytes) -> bool:
    """Read from the file, since a job that wakes would learn it only at a later renewal."""
    try:
        return folder.lease.read_bytes() != claim
    except FileNotFoundError:
        return True


def _handover(folder: RunFolder) -> Path:
    return folder.work / "handover"


def _unfinished(folder: RunFolder) -> Path:
    return folder.work / "unfinished"
