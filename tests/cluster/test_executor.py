"""The executor in a real Snakemake, with trivial jobs, where Slurm is shell scripts."""

import os
import re
import signal
import subprocess

import pytest
from cluster import QUICK_POLLS, wait_for
from mock_slurm import calls, mock, mock_cluster
from project import Project

pytestmark = pytest.mark.workflow

REGISTER = "import tabenc_slurm\ntabenc_slurm.register()\n"
RULES = """
rule all:
    input: expand("made/{job}", job=range(1, config["jobs"] + 1))

rule make:
    output: "made/{job}"
    shell: "touch {output}"
"""
# A job's id in Slurm is its wildcard.
WHICH = r'job=$(echo "$*" | sed "s/.*rule_make_wildcards_\([0-9]*\).*/\1/")'
SUCCEED = "mkdir -p made; touch made/$job; echo $job"
# Prints the job's command, with the mock `node` in the place of Python.
SCRIPT = 'for last; do :; done; echo "${last#--wrap=}" | sed "s| [^ ]*python[^ ]* -m | node |"'
REFUSAL = "sbatch: error: Batch job submission failed: Job violates accounting/QOS policy"


class Workflow(Project):
    def begin(self, jobs, *options):
        options += ("--executor=slurm", "--jobs=99", "--keep-going", "--latency-wait=1")
        options += ("--default-resources", "slurm_account=lab")
        with (self.folder / "controller.log").open("w") as log:
            arguments = ["--config", f"jobs={jobs}", "--scheduler=greedy", *options, *QUICK_POLLS]
            self.controller = self.start("snakemake", *arguments, stdout=log)

    def finish(self, jobs, *options):
        """The jobs that Snakemake took for failed, once it has ended."""
        self.begin(jobs, *options)
        self.controller.wait(90)
        assert "Traceback" not in self.log
        # Snakemake deletes the output of a job that has failed.
        failed = {job for job in range(1, jobs + 1) if not (self.folder / f"made/{job}").exists()}
        assert self.log.count("Error in rule make") >= len(failed), self.log
        assert "MissingOutput" not in self.log
        assert bool(self.controller.returncode) == bool(failed), self.log
        return failed

    def wait_for(self, condition):
        return wait_for(condition, self.controller, seconds=90)

    def submitted(self):
        return sorted(map(int, re.findall(r"wildcards_(\d+)", str(calls(self.folder, "sbatch")))))

    def cancelled(self):
        return sorted({int(job) for call in calls(self.folder, "scancel") for job in call.split()})

    @property
    def log(self):
        return (self.folder / "controller.log").read_text()


@pytest.fixture
def tmp_path(tmp_path):
    (folder := tmp_path / "a study").mkdir()
    return folder


@pytest.fixture
def slurm(tmp_path, monkeypatch):
    """Give it Slurm's commands, and it returns the workflow."""
    workflows = []

    def make(sbatch=SUCCEED, **scripts):
        mock_cluster(tmp_path, monkeypatch, sbatch=f"{WHICH}\n{sbatch}", **scripts)
        (tmp_path / "Snakefile").write_text(REGISTER + RULES)
        workflows.append(Workflow(tmp_path))
        return workflows[-1]

    yield make
    for workflow in workflows:
        workflow.controller.kill()
        workflow.controller.wait()


def listing(*jobs):
    """A squeue that fills in the format that it is given, from (state, reason, partitions)."""
    lines = (
        f'echo "$format" | sed "s/%i/{job}/; s/%T/{state}/; s/%r/{reason}/; s/%P/{partitions}/"'
        for job, (state, reason, partitions) in enumerate(jobs, start=1)
    )
    return "\n".join(['format="${1#--format=}"', *lines])


def in_state(*states):
    return listing(*((state, "None", "gpu") for state in states))


def test_a_job_is_submitted_again_only_after_a_refusal_that_will_pass(slurm):
    workflow = slurm(
        sbatch=f"""[ -e tried$job ] && {{ {SUCCEED}; exit; }}; touch tried$job
            case $job in
                1) echo AssocMaxSubmitJobLimit;;
                2) echo QOSGrpSubmitJobsLimit;;
                3) echo Unable to contact slurm controller;;
                4) echo QOSMaxWallDurationPerJobLimit;;
            esac >&2; echo {REFUSAL} >&2; exit 1""",
        squeue=in_state(*["COMPLETED"] * 3),
    )
    assert workflow.finish(4) == {4}
    assert workflow.submitted() == [1, 1, 2, 2, 3, 3, 4]
    assert "QOSMaxWallDurationPerJobLimit" in workflow.log


def test_an_account_that_may_submit_nothing_is_not_waited_for(slurm):
    workflow = slurm(sbatch=f"echo AssocMaxSubmitJobLimit {REFUSAL} >&2; exit 1")
    assert workflow.finish(1) == {1}
    assert "slurm_account" in workflow.log


def test_after_ctrl_c_no_waiting_job_is_submitted(slurm):
    workflow = slurm(sbatch=f"echo QOSGrpSubmitJobsLimit {REFUSAL} >&2; exit 1")
    workflow.begin(9)
    workflow.wait_for(lambda: len(set(workflow.submitted())) == 2)  # one for each thread
    workflow.controller.send_signal(signal.SIGINT)
    assert workflow.controller.wait(30) != 0
    assert len(set(workflow.submitted())) == 2


def test_ctrl_c_cancels_a_job_that_is_being_submitted_or_asked_about(slurm, tmp_path):
    hang = "until [ -e interrupted ]; do sleep 0.1; done"
    workflow = slurm(
        sbatch=f"[ $job = 1 ] || {hang}; echo $job", squeue=f"{hang}\n{in_state('RUNNING')}"
    )
    workflow.begin(2)
    workflow.wait_for(lambda: calls(tmp_path, "squeue") and workflow.submitted() == [1, 2])
    workflow.controller.send_signal(signal.SIGINT)
    workflow.wait_for(lambda: "Terminating" in workflow.log)
    (tmp_path / "interrupted").touch()
    assert workflow.controller.wait(30) != 0
    assert workflow.cancelled() == [1, 2]


def test_a_job_that_is_gone_has_failed_unless_its_command_succeeded(slurm, monkeypatch):
    """Accounting is off, job 1 is in a hidden partition, and jobs 5 and 6 have been forgotten."""
    monkeypatch.setenv("SQUEUE_PARTITION", "another")
    listed = in_state("COMPLETED", "PREEMPTED", "NODE_FAIL", "CANCELLED")
    workflow = slurm(
        sbatch=f'{SCRIPT} | SLURM_JOB_ID=$job sh; printf "Submitted job "; {SUCCEED}',
        node="[ $SLURM_JOB_ID = 3 ] || [ $SLURM_JOB_ID = 6 ]",
        squeue=f'[ "$SQUEUE_PARTITION" ] && exit; case "$*" in *--all*) {listed};; esac',
        sacct="exit 1",
    )
    assert workflow.finish(6) == {2, 4, 5}


def test_no_job_ends_and_queries_do_not_slow_down_while_slurm_gives_no_answer(slurm):
    """At the stock executor's growing pauses, the last of these would come after 150 seconds."""
    workflow = slurm(
        squeue=f"""case $(wc -l < squeue.log) in
            1|2) exit 1;;
            3|4|5) {in_state("RUNNING")};;
            *) {in_state("COMPLETED")};;
        esac"""
    )
    assert workflow.finish(1) == set()
    assert len(calls(workflow.folder, "squeue")) == 6


def test_a_job_on_another_cluster_is_not_taken_for_gone(slurm):
    workflow = slurm(sacct="echo '1|COMPLETED'")
    options = ["--set-resources", "make:clusters=other", "--slurm-status-command=sacct"]
    assert workflow.finish(1, *options) == set()


def test_nor_is_a_task_of_an_array(slurm):
    workflow = slurm(
        sbatch="mkdir -p made; touch made/1 made/2; echo 7",
        sacct="echo '7_1|COMPLETED'; echo '7_2|COMPLETED'",
    )
    assert workflow.finish(2, "--slurm-array-jobs=make", "--slurm-status-command=sacct") == set()
    assert "--array=1-2" in calls(workflow.folder, "sbatch")[0]


NEVER = """PartitionTimeLimit PartitionConfig AccountNotAllowed QOSNotAllowed BadConstraints
    MaxMemPerLimit QOSMinGRES QOSMinCpuNotSatisfied QOSMinMemory QOSMaxMemoryPerNode
    AssocMaxCpuPerNode QOSMaxGRESPerJob AssocMaxWallDurationPerJobLimit QOSMaxCpuMinutesPerJobLimit
    InvalidAccount InvalidQOS JobHoldMaxRequeue ReservationDeleted ReservationInvalid
    DependencyNeverSatisfied launch_failed_requeued_held""".split()  # noqa: SIM905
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


def failed_of(slurm, jobs, scontrol):
    """The jobs that fail, where the others complete after three queries, and the workflow."""
    workflow = slurm(
        squeue=f"""[ $(wc -l < sbatch.log) = {len(jobs)} ] || exit 1; echo >> answers
            if [ $(wc -l < answers) -le 3 ]; then {listing(*jobs)}
            else {in_state(*["COMPLETED"] * len(jobs))}; fi""",
        scontrol=scontrol,
    )
    failed = sorted(workflow.finish(len(jobs)))
    assert workflow.cancelled() == failed
    return [jobs[job - 1] for job in failed], workflow


def test_only_jobs_that_can_never_start_are_cancelled_and_each_reason_is_told_once(slurm):
    jobs = [("PENDING", reason, "gpu") for reason in [*NEVER, *LATER, "Priority", "Resources"]]
    failed, workflow = failed_of(slurm, jobs, "echo AccountingStorageEnforce = associations,limits")
    assert [reason for _, reason, _ in failed] == NEVER
    for _, reason, _ in jobs:
        told = workflow.log.count(f"({reason.partition(',')[0]})")
        assert told == (reason in NEVER + LATER), reason


@pytest.mark.parametrize("scontrol", ["echo AccountingStorageEnforce = none", "exit 1"])
def test_a_reason_counts_only_where_it_is_known_to_bar_the_job(slurm, scontrol):
    may_start = [
        ("PENDING", "PartitionTimeLimit", "short,long"),
        ("PENDING", "QOSMinGRES", "gpu,cpu"),
        ("PENDING", "InvalidAccount", "gpu"),
        ("RUNNING", "BadConstraints", "gpu"),
    ]
    barred = [
        ("PENDING", "JobHoldMaxRequeue", "short,long"),
        ("REQUEUE_HOLD", "launch failed requeued held", "gpu"),
        ("RESV_DEL_HOLD", "ReservationDeleted", "gpu"),
    ]
    assert failed_of(slurm, may_start + barred, scontrol)[0] == barred


def test_a_job_learns_of_a_signal_to_its_batch_script_alone(slurm, tmp_path, monkeypatch):
    workflow = slurm(sbatch=f"{SCRIPT} > script; exit 1")
    workflow.finish(1)
    wait = 'touch begun; until [ -e "$TABENC_STOP_FILE" ]; do sleep 0.05; done; sleep 0.3'
    mock(tmp_path, monkeypatch, node=f"{wait}; touch saved; exit 3")
    job = subprocess.Popen(["sh", "script"], cwd=tmp_path, env=os.environ | {"SLURM_JOB_ID": "8"})
    wait_for((tmp_path / "begun").exists, job)
    job.terminate()
    assert job.wait(30) == 3
    assert (tmp_path / "saved").exists()


def test_a_workflow_that_is_no_study_gets_the_stock_executor(slurm, tmp_path):
    workflow = slurm(sbatch=f"echo QOSGrpSubmitJobsLimit {REFUSAL} >&2; exit 1")
    check = "import sys\nonerror: print('loaded:', {'tabenc', 'tabenc_slurm'} & set(sys.modules))\n"
    (tmp_path / "Snakefile").write_text(check + RULES)
    assert workflow.finish(1) == {1}
    assert workflow.submitted() == [1]
    assert "loaded: set()" in workflow.log
