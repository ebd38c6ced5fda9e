"""Shell scripts in the place of Slurm's commands."""

import os


def mock(folder, monkeypatch, **scripts):
    """Put a command of each name first on PATH. It runs in `folder`, and logs its arguments."""
    (folder / "bin").mkdir(exist_ok=True)
    for name, script in scripts.items():
        (folder / f"{name}.log").touch()
        command = folder / "bin" / name
        command.write_text(f'#!/bin/sh\ncd "{folder}"\necho "$@" >> {name}.log\n{script}\n')
        command.chmod(0o755)
    if str(folder / "bin") not in os.environ["PATH"]:
        monkeypatch.setenv("PATH", f"{folder / 'bin'}{os.pathsep}{os.environ['PATH']}")


def mock_cluster(folder, monkeypatch, **scripts):
    """Mock every command that the executor calls, so that none can reach a real cluster."""
    silent = dict.fromkeys(
        ("sbatch", "squeue", "sacct", "scancel", "scontrol", "sinfo", "srun"), ""
    )
    mock(folder, monkeypatch, **silent | {"sacctmgr": "echo lab", "sshare": "echo lab"} | scripts)


def calls(folder, name):
    return (folder / f"{name}.log").read_text().splitlines()
