"""Outlasting Slurm's time limit: a job that has saved new work puts itself back in the queue.

Snakemake then sees one long job, and uses up no retry.
"""

import logging
import os
import subprocess

logger = logging.getLogger(__name__)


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
    return subprocess.run(command, capture_output=True, text=True, check=True, timeout=20).stdout
