"""What the executor gets from sbatch, squeue and sacct, where the real ones are scripts."""

import os
import signal
import subprocess
import time
from types import SimpleNamespace

import pytest
from mock_slurm import calls, mock
from snakemake_executor_plugin_slurm.job_status_query import (
    query_job_status_sacct,
    query_job_status_squeue,
)
from tiny import ROOT

from tabenc.pipeline.slurm import controller

NEXT_ID = "wc -l < sbatch.log"
REFUSAL = "sbatch: error: Batch job submission failed: Job violates accounting/QOS policy"


@pytest.fixture
def slurm(tmp_path, monkeypatch):
    """Give it the scripts, and it puts the stand-ins before them."""
    handler = signal.getsignal(signal.SIGINT)

    def start(**scripts):
        mock(
            tmp_path, monkeypatch, **{"sbatch": NEXT_ID, "squeue": "", "sacct": "exit 1"} | scripts
        )
        controller.put_stand_ins_on_path(ROOT / "src", tmp_path / "a start's")

    yield start
    signal.signal(signal.SIGINT, handler)


def sbatch(command="true", *options):
    arguments = ["sbatch", "--parsable", "--job-name", "study", *options, f"--wrap={command}"]
    return subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def answer(query):
    return subprocess.check_output(query("study"), shell=True, text=True).split()


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.parametrize(
    "reason",
    ["AssocMaxSubmitJobLimit", "QOSGrpSubmitJobsLimit", "Unable to contact slurm controller"],
)
def test_a_refused_job_waits_and_is_submitted_again(slurm, reason):
    slurm(sbatch=f'[ -e tried ] && exec echo 8; touch tried; echo "{reason} {REFUSAL}" >&2; exit 1')
    job = sbatch()
    assert (job.communicate(), job.returncode) == (("8\n", ""), 0)


def test_any_other_refusal_is_passed_on_at_once(slurm, tmp_path):
    slurm(sbatch=f'echo "QOSMaxWallDurationPerJobLimit {REFUSAL}" >&2; exit 1')
    job = sbatch()
    assert "MaxWall" in job.communicate()[1] and job.returncode == 1
    assert len(calls(tmp_path, "sbatch")) == 1


def test_after_ctrl_c_no_waiting_job_is_submitted(slurm, tmp_path):
    slurm(sbatch="[ -e room ] && exec echo 8; echo AssocMaxSubmitJobLimit >&2; exit 1")
    waiting = sbatch()
    wait_until(lambda: calls(tmp_path, "sbatch"))
    with pytest.raises(KeyboardInterrupt):
        signal.raise_signal(signal.SIGINT)
    (tmp_path / "room").touch()
    for job in (waiting, sbatch()):
        assert job.communicate()[0] == "" and job.returncode


@pytest.mark.parametrize("query", [query_job_status_squeue, query_job_status_sacct])
def test_a_job_that_is_gone_has_ended(slurm, query):
    """Accounting is off, job 2 is in a hidden partition, and job 5 has been forgotten."""
    hidden = 'case "$*" in *--all*) echo "2|PENDING";; esac'
    slurm(squeue=f'echo "1|RUNNING"; echo "3|PREEMPTED"; echo "4|CANCELLED"; {hidden}')
    for _ in range(5):
        sbatch().communicate()
    assert answer(query) == ["1|RUNNING", "2|PENDING", "3|UNKNOWN", "4|CANCELLED", "5|UNKNOWN"]


def test_no_job_ends_because_slurm_does_not_answer(slurm):
    slurm(squeue="exit 1")
    sbatch().communicate()
    assert answer(query_job_status_squeue) == []


def test_nor_because_it_is_on_another_cluster(slurm):
    slurm(sacct='echo "1|RUNNING"')
    sbatch("true", "--clusters", "other").communicate()
    assert answer(query_job_status_sacct) == ["1|RUNNING"]


def test_a_job_learns_of_a_signal_to_its_batch_script_alone(slurm, tmp_path):
    slurm(sbatch='for last; do :; done; printf %s "${last#--wrap=}" > script; echo 8')
    wait = 'touch begun; until [ -e "$TABENC_STOP_FILE" ]; do sleep 0.05; done; sleep 0.3'
    sbatch(f"{wait}; touch saved; exit 3").communicate()
    script = subprocess.Popen(
        ["sh", "script"], cwd=tmp_path, env=os.environ | {"SLURM_JOB_ID": "8"}
    )
    wait_until((tmp_path / "begun").exists)
    script.terminate()
    assert script.wait(30) == 3
    assert (tmp_path / "saved").exists()


def test_the_executor_is_kept_from_slowing_down(monkeypatch):
    executor = SimpleNamespace(next_seconds_between_status_checks=180)
    with monkeypatch.context() as patch:
        patch.setattr(controller, "LONGEST_POLL", 0.1)
        controller.keep_polling(lambda: executor)
        wait_until(lambda: executor.next_seconds_between_status_checks == 0.1)
