"""A run has one writer on a file system whose own locks hold only within a node."""

import fcntl
import multiprocessing
import os
import signal
import socket
import time

import pytest

from tabenc.core.errors import TabencError
from tabenc.pipeline.storage import lock
from tabenc.pipeline.storage.runs import RunFolder
from tabenc.training.watch import Stopped

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
SAVED, DISPLACED = 10, 11


@pytest.fixture
def folder(tmp_path, monkeypatch):
    for name in ("flock", "lockf"):
        monkeypatch.setattr(fcntl, name, lambda *_: None)
    monkeypatch.setattr(lock, "LEASE_SECONDS", 2)
    return RunFolder(tmp_path)


def on_another_node(folder, busy_seconds=0):
    """A job that has the run. It does not look up for that long."""
    has_it = multiprocessing.Event()

    def job():
        socket.gethostname = lambda: "another-node"
        try:
            with lock.sole_writer(folder) as watch:
                has_it.set()
                time.sleep(busy_seconds)
                (folder.path / "last write").touch()
                while True:
                    watch.check()
                    with (folder.path / "writes").open("a") as writes:
                        writes.write(".")
                    time.sleep(0.02)
        except TabencError as error:
            os._exit(SAVED if isinstance(error, Stopped) else DISPLACED)

    process = multiprocessing.get_context("fork").Process(target=job)
    process.start()
    assert has_it.wait(30) and "another-node" in folder.lease.read_text()
    return process


def test_a_live_writer_keeps_the_run_until_it_hands_over(folder):
    first = on_another_node(folder, busy_seconds=3)
    assert lock.is_being_written(folder)
    with lock.taken_over(folder):
        assert (folder.path / "last write").exists()
    first.join(30)
    assert first.exitcode == SAVED


def test_a_dead_writers_run_comes_free(folder):
    first = on_another_node(folder)
    first.kill()
    first.join()
    long_ago = time.time() - 5
    os.utime(folder.lease, (long_ago, long_ago))
    assert not lock.is_being_written(folder)
    with lock.taken_over(folder):
        assert "another-node" not in folder.lease.read_text()


def test_a_suspended_writer_that_has_lost_its_run_ends_without_saving(folder):
    first = on_another_node(folder)
    os.kill(first.pid, signal.SIGSTOP)
    with lock.taken_over(folder):
        (folder.path / "writes").write_text("")
        os.kill(first.pid, signal.SIGCONT)
        first.join(30)
        assert len((folder.path / "writes").read_text()) <= 1  # the one that was under way
        assert folder.lease.exists()
    assert first.exitcode == DISPLACED
