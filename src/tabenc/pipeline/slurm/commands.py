"""Stand-ins for sbatch, squeue and sacct, which Snakemake's Slurm executor finds first on PATH.

    python commands.py FOLDER COMMAND ARGUMENTS

Each calls the real command, and mends what the executor would get wrong. They share FOLDER, which
belongs to one start of the workflow. The executor calls them often, so they import little.
"""

import os
import re
import shlex
import subprocess
import sys
import time
from contextlib import suppress
from functools import cache
from itertools import count
from pathlib import Path

STOP_FILE = "TABENC_STOP_FILE"  # in a job's environment: the file appears once it gets SIGTERM
CONTROLLER = "controller"  # holds Snakemake's process id, for as long as it wants jobs submitted
SUBMITTED, UNTRACKED = "submitted", "untracked"
NOTES = "notes"  # lines for the controller to show: the executor hides what a command prints
AT_THE_LIMIT = re.compile(r"(Max|Grp)Submit")  # as in AssocMaxSubmitJobLimit
AT_OWN_LIMIT = re.compile(r"MaxSubmitJob(PerUser)?Limit")  # only the user's own jobs count
NO_ANSWER = re.compile("Unable to contact slurm controller|Socket timed out")
LONGEST_PAUSE, TRIES_WITH_NO_ANSWER, TRIES_WITH_NO_JOBS = 60, 30, 3
QUERY_SECONDS = 45  # the executor gives up after 60
# squeue shows these only of a job that will not be requeued, and the executor would wait for it.
NOT_COMING_BACK = ("PREEMPTED", "NODE_FAIL")
WAITING = ("PENDING", "REQUEUE_HOLD", "RESV_DEL_HOLD", "SPECIAL_EXIT")

# Why a job waits: https://slurm.schedmd.com/job_reason_codes.html. Limits per user, account or
# group are not listed, since they also hold back a job that starts once others have ended.
IN_ITS_TURN = ("None", "Priority", "Resources", "BeginTime", "Dependency", "Cleaning", "Prolog", "")
REFUSED_BY_THE_PARTITION = re.compile(
    r"PartitionTimeLimit|PartitionConfig|(Account|QOS)NotAllowed|not.permitted|BadConstraints"
    r"|Max\w+Per(Job|Node)|MaxMemPerLimit|QOSMin"
)
REFUSED_EVERYWHERE = re.compile(r"Reservation(Deleted|Invalid)|DependencyNeverSatisfied")
REFUSED_BY_ACCOUNTING = ("InvalidAccount", "InvalidQOS")
HELD_AFTER_A_FAILURE = re.compile(r"JobHoldMaxRequeue|requeued.held")


def submit(folder: Path, arguments: list[str]) -> int:
    """Submit a job, waiting while the account is at its limit. Returns sbatch's exit status."""
    if any(one.startswith(("--clusters", "--array")) for one in arguments):
        (folder / UNTRACKED).touch()  # squeue would not list these jobs by the ids that we get
    command = ["sbatch", *(_passing_sigterm_on(one, folder) for one in arguments)]
    script = sys.stdin.read() if "/dev/stdin" in arguments else ""
    no_jobs = True  # a limit that refuses a user who has none is zero, and waiting will not help
    for tries in count():
        if not _is_wanted(folder):
            sys.exit("the workflow was stopped before this job was submitted")
        answer = subprocess.run(command, input=script, capture_output=True, text=True, check=False)
        silent = NO_ANSWER.search(answer.stderr) and tries < TRIES_WITH_NO_ANSWER
        if not (answer.returncode and (silent or AT_THE_LIMIT.search(answer.stderr))):
            break
        no_jobs = no_jobs and bool(AT_OWN_LIMIT.search(answer.stderr)) and _has_no_jobs()
        if no_jobs and tries == TRIES_WITH_NO_JOBS:
            _note(
                folder, "this account may submit no job at all; check slurm_account in the profile"
            )
            break
        if not no_jobs:
            _note(folder, f"jobs are waiting to be submitted. {answer.stderr.splitlines()[0]}")
        for _ in range(min(2**tries, LONGEST_PAUSE)):
            time.sleep(_is_wanted(folder))
    if not answer.returncode:
        with (folder / SUBMITTED).open("a") as submitted:
            # A site's own sbatch may print more than the id. Another number does no harm.
            print(*re.findall(r"\d+", answer.stdout), file=submitted)
    sys.stdout.write(answer.stdout)
    sys.stderr.write(answer.stderr)
    return answer.returncode


def ask(*command: str, seconds: float = QUERY_SECONDS) -> str:
    """What a Slurm command prints. The filters of a user's shell would hide jobs from squeue."""
    plain = {name: value for name, value in os.environ.items() if not name.startswith("SQUEUE_")}
    return subprocess.run(
        command, env=plain, capture_output=True, text=True, check=True, timeout=seconds
    ).stdout


def _has_no_jobs() -> bool:
    with suppress(subprocess.SubprocessError):
        return not ask("squeue", "--noheader", "--all", f"--user={os.getuid()}").strip()
    return False


def _note(folder: Path, text: str) -> None:
    if text not in (folder / NOTES).read_text().splitlines():  # a job may wait for days
        with (folder / NOTES).open("a") as notes:
            print(text, file=notes)


def _is_wanted(folder: Path) -> bool:
    with suppress(FileNotFoundError, ProcessLookupError):
        os.kill(int((folder / CONTROLLER).read_text()), 0)
        return True
    return False


def _passing_sigterm_on(argument: str, folder: Path) -> str:
    """The argument, with a job's command made to note a SIGTERM in its stop file, and its success.

    Under proctrack/cgroup Slurm signals no process but the batch script's own, and Snakemake, which
    lies between that and the run, passes nothing on.
    """
    if not argument.startswith("--wrap="):
        return argument
    return (
        f"--wrap=export {STOP_FILE}={shlex.quote(str(folder))}/stop-$SLURM_JOB_ID; "
        f'rm -f "${STOP_FILE}"; trap \': > "${STOP_FILE}"; again=1\' TERM; '
        f"( {argument.removeprefix('--wrap=')} ) & again=1; "
        'while [ "$again" ]; do again=; wait $!; status=$?; done; '
        f"[ $status != 0 ] || : > {shlex.quote(str(folder))}/done-$SLURM_JOB_ID; exit $status"
    )


def states(folder: Path, name: str) -> dict[str, str]:
    """The state of each job that was submitted. One that Slurm has forgotten has ended.

    If Slurm does not answer there are none, which the executor takes for "still running". After a
    failed query it would forget every job, and wait for ever.
    """
    submitted = (folder / SUBMITTED).read_text().split()  # first, so that squeue knows them all
    query = ["squeue", "--format=%i|%T|%r|%P", "--states=all", "--noheader", "--name", name]
    try:  # `--all` adds hidden partitions
        listed = re.findall(r"(\d+)\|(\w+)\|?([^|\n]*)\|?(.*)", ask(*query, "--all"))
    except subprocess.SubprocessError:
        return {}
    shown = {job: state for job, state, _, _ in listed if state not in NOT_COMING_BACK}
    hopeless = []
    for job, state, reason, partitions in listed:
        if state not in WAITING or reason in IN_ITS_TURN:
            continue
        if advice := _advice_if_hopeless(reason, partitions):
            hopeless.append(job)
            _note(folder, f"Slurm would never start a job, so it is cancelled ({reason}). {advice}")
        else:
            _note(folder, f"a job is waiting in Slurm's queue ({reason.partition(',')[0]})")
    if hopeless:
        with suppress(subprocess.SubprocessError):
            ask("scancel", *hopeless, seconds=10)
            shown |= dict.fromkeys(hopeless, "CANCELLED")
    # Snakemake would wait `latency-wait` for the outputs of each job that has not really succeeded.
    gone = {
        job: "COMPLETED" if (folder / f"done-{job}").exists() else "FAILED"
        for job in submitted
        if job not in shown
    }
    return gone | shown


def _advice_if_hopeless(reason: str, partitions: str) -> str | None:
    """What to tell the user of a job that waits for this reason, or None if it may yet start."""
    if HELD_AFTER_A_FAILURE.search(reason):
        return "If that happens again, tell the cluster's administrators"
    if reason in REFUSED_BY_ACCOUNTING and _enforces_accounts():
        return "Check `slurm_account` and `qos` in the profile"
    # A job that names several partitions shows the reason of one, and may start in another.
    refused_here = REFUSED_BY_THE_PARTITION.search(reason) and "," not in partitions
    if refused_here or REFUSED_EVERYWHERE.search(reason):
        return "Check the account, the partitions, `runtime` and the resources in the profile"
    return None


@cache
def _enforces_accounts() -> bool:
    """Whether an invalid account bars a job. A cluster without accounting starts it anyway."""
    with suppress(OSError, subprocess.SubprocessError):
        settings = ask("scontrol", "show", "config", seconds=4)
        return not re.search(r"AccountingStorageEnforce\s*= none", settings)
    return False  # the next poll asks again


def main(folder: Path, command: str, arguments: list[str]) -> None:
    if command == "sbatch" and "--job-name" in arguments:
        sys.exit(submit(folder, arguments))
    # sacct is answered from squeue too: accounting may be off, and the executor cannot read its
    # word for a cancelled job.
    if command != "sbatch" and "--name" in arguments and not (folder / UNTRACKED).exists():
        for job, state in states(folder, arguments[arguments.index("--name") + 1]).items():
            print(f"{job}|{state}")
    else:
        os.execvp(command, [command, *arguments])


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], sys.argv[3:])
