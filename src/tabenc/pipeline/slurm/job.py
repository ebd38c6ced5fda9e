"""Outlasting Slurm's time limit: a job sees its end coming, saves, and goes back in the queue.

Snakemake then sees one long job, and uses up no retry.
"""

import logging
import os
import re
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from tabenc.pipeline.slurm.commands import ask

STOP_FILE = "TABENC_STOP_FILE"  # in a job's environment: the file appears once it gets SIGTERM
SAVING_SECONDS = 300  # kept back for the last checkpoint, which may be 2.2 GB on a busy disk
logger = logging.getLogger(__name__)


class JobEnd:
    """Called, it tells whether this job is about to be ended. No signal need reach this process."""

    def __init__(self) -> None:
        self.stop_file = os.environ.get(STOP_FILE)  # only a job that the workflow submitted has one
        left = _seconds_left() if self.stop_file else float("inf")
        self.margin = min(SAVING_SECONDS, left / 4)
        self.ask_again = time.monotonic() + left - self.margin

    def __call__(self) -> bool:
        if self.stop_file and Path(self.stop_file).exists():
            return True
        if time.monotonic() < self.ask_again:
            return False
        spare = _seconds_left(unknown=0) - self.margin  # the limit may have been raised
        self.ask_again = time.monotonic() + spare
        return spare < 5


def _seconds_left(unknown: float = float("inf")) -> float:
    with suppress(KeyError, OSError, subprocess.SubprocessError):
        left = _slurm("squeue", "--noheader", f"--jobs={os.environ['SLURM_JOB_ID']}", "--format=%L")
        if not re.fullmatch(r"[\d:-]+", left.strip()):  # as in UNLIMITED
            return float("inf")
        parts = reversed(re.findall(r"\d+", left))  # of [days-][hours:]minutes:seconds
        return sum(int(n) * unit for n, unit in zip(parts, (1, 60, 3600, 86400), strict=False))
    return unknown


def requeue() -> None:
    """Requeue this job, if Snakemake submitted it to Slurm and nobody has cancelled it."""
    if not (job := os.environ.get("SLURM_JOB_ID")):
        return
    try:
        state, _, comment = _slurm(
            "squeue", "--noheader", f"--jobs={job}", "--format=%T %k"
        ).partition(" ")
        # Any other job is the user's own, with a whole workflow inside it.
        if state == "RUNNING" and comment.startswith("rule_"):
            logger.warning("Slurm job %s goes back into the queue, to go on from here", job)
            _slurm("scontrol", "requeue", job)
    except (OSError, subprocess.SubprocessError) as error:
        logger.warning("Slurm job %s was not requeued (%s), so it uses up a retry", job, error)


def _slurm(*command: str) -> str:
    return ask(*command, seconds=20)
