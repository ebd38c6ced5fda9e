"""What the Snakemake that submits jobs does before the first one."""

import atexit
import os
import shlex
import shutil
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from tabenc.core.files import write_text
from tabenc.pipeline.slurm.commands import CONTROLLER, NOTES, SUBMITTED

LONGEST_POLL = 60  # seconds, so that a vanished job is settled within three minutes


def has_slurm() -> bool:
    return bool(shutil.which("sbatch"))


def put_stand_ins_on_path(library: Path, folder: Path) -> None:
    """Have this process call the commands.py of `library` for sbatch, squeue and sacct."""
    folder, path = folder.resolve(), os.environ["PATH"]
    write_text(folder / CONTROLLER, str(os.getpid()))
    for name in (SUBMITTED, NOTES):
        write_text(folder / name, "")
    script = library.resolve() / "tabenc/pipeline/slurm/commands.py"
    for command in filter(shutil.which, ("sbatch", "squeue", "sacct")):
        call = shlex.join([sys.executable, "-P", str(script), str(folder), command])
        # With the old PATH it finds the real command, as do the jobs.
        write_text(folder / command, f'#!/bin/sh\nPATH={shlex.quote(path)} exec {call} "$@"\n')
        (folder / command).chmod(0o755)
    os.environ["PATH"] = f"{folder}{os.pathsep}{path}"

    def stop_submitting(*_: object) -> None:
        # Or the jobs that wait for the submit limit would take the places of the cancelled ones.
        (folder / CONTROLLER).unlink(missing_ok=True)
        raise KeyboardInterrupt

    signal.signal(signal.SIGINT, stop_submitting)


def pass_on_notes(folder: Path, say: Callable[[str], object]) -> None:
    """Say each different thing that the stand-ins note, once."""
    said: set[str] = set()

    def say_the_new() -> None:
        with suppress(OSError):
            for line in (folder / NOTES).read_text().splitlines():
                if line not in said:
                    said.add(line)
                    say(line)

    def watch() -> None:
        while True:
            time.sleep(2)
            say_the_new()

    threading.Thread(target=watch, daemon=True).start()
    atexit.register(say_the_new)  # the note may be why the workflow ends


def keep_polling(executor: Callable[[], Any]) -> None:
    """Keep the executor, once there is one, from slowing to a query in three minutes."""

    def hold() -> None:
        while True:
            time.sleep(LONGEST_POLL / 2)
            if (
                getattr(running := executor(), "next_seconds_between_status_checks", 0)
                > LONGEST_POLL
            ):
                running.next_seconds_between_status_checks = LONGEST_POLL

    threading.Thread(target=hold, daemon=True).start()
