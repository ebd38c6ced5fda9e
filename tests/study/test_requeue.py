"""Which stopped jobs requeue themselves. Here squeue and scontrol are scripts."""

import os

import pytest

from tabenc.pipeline.jobs.requeue import requeue


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ("echo RUNNING rule_train_wildcards_a", "requeue 7\n"),
        ("echo COMPLETING rule_train_wildcards_a", ""),  # it was cancelled
        ("echo 'RUNNING (null)'", ""),  # the user's own job, with Snakemake inside it
        ("exit 1", ""),
    ],
)
def test_only_a_running_job_of_snakemakes_is_requeued(tmp_path, monkeypatch, answer, expected):
    (tmp_path / "asked").touch()
    for name, line in (("squeue", answer), ("scontrol", f'echo "$@" >> {tmp_path}/asked')):
        (tmp_path / name).write_text(f"#!/bin/sh\n{line}\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("SLURM_JOB_ID", "7")
    requeue()
    assert (tmp_path / "asked").read_text() == expected
