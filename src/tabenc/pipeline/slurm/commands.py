"""Calling Slurm's commands."""

import os
import subprocess


def ask(*command: str, seconds: float = 45) -> str:
    """What a Slurm command prints. The filters of a user's shell would hide jobs from squeue."""
    plain = {name: value for name, value in os.environ.items() if not name.startswith("SQUEUE_")}
    return subprocess.run(
        command, env=plain, capture_output=True, text=True, check=True, timeout=seconds
    ).stdout
