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

from tabenc.core.errors import TabencError
from tabenc.pipeline.jobs import gpus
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
def test_a_job_that_is_gone_has_ended(slurm, query, monkeypatch):
    """Accounting is off, job 2 is in a hidden partition, and jobs 5 and 6 have been forgotten."""
    monkeypatch.setenv("SQUEUE_PARTITION", "another")
    hidden = 'case "$*" in *--all*) echo "2|PENDING|Priority";; esac'
    listed = 'echo "1|RUNNING|None"; echo "3|PREEMPTED|None"; echo "4|CANCELLED|None"'
    run_it = (
        'export SLURM_JOB_ID=$(wc -l < sbatch.log); for last; do :; done; sh -c "${last#--wrap=}"'
    )
    slurm(
        sbatch=f'{run_it}; echo "Submitted batch job $SLURM_JOB_ID"',
        squeue=f'[ "$SQUEUE_PARTITION" ] && exit; {listed}; {hidden}',
    )
    for command in ["false"] * 5 + ["true"]:
        sbatch(command).communicate()
    expected = "1|RUNNING 2|PENDING 3|FAILED 4|CANCELLED 5|FAILED 6|COMPLETED"
    assert sorted(answer(query)) == expected.split()


def test_a_job_that_would_never_start_is_cancelled_and_the_user_told(slurm, tmp_path):
    slurm(squeue='echo "1|PENDING|PartitionTimeLimit"; echo "2|PENDING|PartitionDown"', scancel="")
    said = []
    controller.pass_on_notes(tmp_path / "a start's", said.append)
    assert answer(query_job_status_squeue) == ["1|CANCELLED", "2|PENDING"]
    assert calls(tmp_path, "scancel") == ["1"]
    wait_until(lambda: said)
    assert "PartitionTimeLimit" in said[0]


NEVER = """PartitionConfig AccountNotAllowed QOSNotAllowed BadConstraints MaxMemPerLimit QOSMinGRES
    QOSMinCpuNotSatisfied QOSMinMemory QOSMaxMemoryPerNode AssocMaxCpuPerNode QOSMaxGRESPerJob
    AssocMaxWallDurationPerJobLimit QOSMaxCpuMinutesPerJobLimit InvalidAccount InvalidQOS
    JobHoldMaxRequeue ReservationDeleted ReservationInvalid DependencyNeverSatisfied
    launch_failed_requeued_held""".split()  # noqa: SIM905
NEVER += [
    "launch failed requeued held",
    "user env retrieval failed requeued held",
    "Job's QOS not permitted to use this partition (gpu allows long not normal)",
]
LATER = """QOSMaxJobsPerUserLimit QOSMaxGRESPerUser QOSMaxNodePerUserLimit MaxNodePerAccount
    AssocMaxJobsLimit AssocGrpGRES AssocGrpBillingMinutes QOSGrpNodeLimit QOSGrpCPUMinutesLimit
    JobHeldUser JobHeldAdmin PartitionDown PartitionInactive PartitionNodeLimit Reservation
    Constraints Licenses""".split()  # noqa: SIM905
LATER += ["job requeued in held state", "ReqNodeNotAvail, Reserved for maintenance"]


def listing(jobs):
    """A squeue that fills in the format that it is given, from (state, reason, partitions)."""
    cases = (
        f'echo "$format" | sed "s/%i/{job}/; s/%T/{state}/; s/%r/{reason}/; s/%P/{partitions}/"'
        for job, (state, reason, partitions) in enumerate(jobs)
    )
    return "\n".join(['format="${1#--format=}"', *cases])


def cancelled(tmp_path):
    answer(query_job_status_squeue)
    return [int(job) for call in calls(tmp_path, "scancel") for job in call.split()]


def test_only_jobs_that_can_never_start_are_cancelled_and_each_reason_is_told(slurm, tmp_path):
    reasons = [*NEVER, *LATER, "Priority", "Resources"]
    jobs = [("PENDING", reason, "gpu") for reason in reasons]
    enforced = "echo AccountingStorageEnforce = associations,limits"
    slurm(squeue=listing(jobs), scancel="", scontrol=enforced)
    assert [reasons[job] for job in cancelled(tmp_path)] == NEVER
    answer(query_job_status_squeue)
    notes = (tmp_path / "a start's/notes").read_text().splitlines()
    for reason, note in zip([*NEVER, *LATER], notes, strict=True):
        assert reason.partition(",")[0] in note
        assert ("cancelled" in note) == (reason in NEVER)


@pytest.mark.parametrize(
    ("job", "is_cancelled"),
    [
        (("PENDING", "PartitionTimeLimit", "short,long"), False),
        (("PENDING", "QOSMinGRES", "gpu,cpu"), False),
        (("PENDING", "InvalidAccount", "gpu"), False),
        (("RUNNING", "BadConstraints", "gpu"), False),
        (("PENDING", "JobHoldMaxRequeue", "short,long"), True),
        (("REQUEUE_HOLD", "launch failed requeued held", "gpu"), True),
        (("RESV_DEL_HOLD", "ReservationDeleted", "gpu"), True),
    ],
)
def test_a_reason_counts_only_where_it_bars_the_job(slurm, tmp_path, job, is_cancelled):
    """This cluster has no accounting."""
    slurm(squeue=listing([job]), scancel="", scontrol="echo AccountingStorageEnforce = none")
    assert bool(cancelled(tmp_path)) == is_cancelled


def test_no_job_is_cancelled_for_its_account_while_scontrol_gives_no_answer(slurm, tmp_path):
    slurm(squeue=listing([("PENDING", "InvalidAccount", "gpu")]), scancel="", scontrol="exit 1")
    assert cancelled(tmp_path) == []


def test_an_account_that_may_submit_nothing_is_not_waited_for(slurm, tmp_path):
    slurm(sbatch=f'echo "AssocMaxSubmitJobLimit {REFUSAL}" >&2; exit 1')
    assert sbatch().wait(60) == 1
    assert "may submit no job" in (tmp_path / "a start's/notes").read_text()


@pytest.mark.parametrize("variable", ["SLURM_STEP_GPUS", "SLURM_JOB_GPUS"])
def test_a_job_whose_gpu_has_a_broken_driver_does_not_take_the_cpu(tmp_path, monkeypatch, variable):
    mock(tmp_path, monkeypatch, **{"nvidia-smi": "echo Driver/library version mismatch; exit 18"})
    assert gpus.visible() == []
    monkeypatch.setenv(variable, "0")
    with pytest.raises(TabencError, match="version mismatch"):
        gpus.visible()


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
