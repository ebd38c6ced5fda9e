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
from itertools import count
from pathlib import Path

STOP_FILE = "TABENC_STOP_FILE"  # in a job's environment: the file appears once it gets SIGTERM
CONTROLLER = "controller"  # holds Snakemake's process id, for as long as it wants jobs submitted
SUBMITTED, UNTRACKED = "submitted", "untracked"
AT_THE_LIMIT = re.compile(r"(Max|Grp)Submit")  # as in AssocMaxSubmitJobLimit
NO_ANSWER = re.compile("Unable to contact slurm controller|Socket timed out")
LONGEST_PAUSE, TRIES_WITH_NO_ANSWER = 60, 30
QUERY_SECONDS = 45  # the executor gives up after 60
# squeue shows these only of a job that will not be requeued, and the executor would wait for it.
NOT_COMING_BACK = ("PREEMPTED", "NODE_FAIL")
ENDED = "UNKNOWN"  # the executor then lets the job's outputs decide, and keeps its log


def submit(folder: Path, arguments: list[str]) -> int:
    """Submit a job, waiting while the account is at its limit. Returns sbatch's exit status."""
    if any(one.startswith(("--clusters", "--array")) for one in arguments):
        (folder / UNTRACKED).touch()  # squeue would not list these jobs by the ids that we get
    command = ["sbatch", *(_passing_sigterm_on(one, folder) for one in arguments)]
    script = sys.stdin.read() if "/dev/stdin" in arguments else ""
    for tries in count():
        if not _is_wanted(folder):
            sys.exit("the workflow was stopped before this job was submitted")
        answer = subprocess.run(command, input=script, capture_output=True, text=True, check=False)
        silent = NO_ANSWER.search(answer.stderr) and tries < TRIES_WITH_NO_ANSWER
        if not (answer.returncode and (silent or AT_THE_LIMIT.search(answer.stderr))):
            break
        for _ in range(min(2**tries, LONGEST_PAUSE)):
            time.sleep(_is_wanted(folder))
    if not answer.returncode:
        with (folder / SUBMITTED).open("a") as submitted:
            print(*re.findall(r"^\d+", answer.stdout, re.MULTILINE), file=submitted)
    sys.stdout.write(answer.stdout)
    sys.stderr.write(answer.stderr)
    return answer.returncode


def _is_wanted(folder: Path) -> bool:
    with suppress(FileNotFoundError, ProcessLookupError):
        os.kill(int((folder / CONTROLLER).read_text()), 0)
        return True
    return False


def _passing_sigterm_on(argument: str, folder: Path) -> str:
    """The argument, with a job's command made to note a SIGTERM in its stop file.

    Under proctrack/cgroup Slurm signals no process but the batch script's own, and Snakemake, which
    lies between that and the run, passes nothing on.
    """
    if not argument.startswith("--wrap="):
        return argument
    return (
        f"--wrap=export {STOP_FILE}={shlex.quote(str(folder))}/stop-$SLURM_JOB_ID; "
        f'rm -f "${STOP_FILE}"; trap \': > "${STOP_FILE}"; again=1\' TERM; '
        f"( {argument.removeprefix('--wrap=')} ) & again=1; "
        'while [ "$again" ]; do again=; wait $!; status=$?; done; exit $status'
    )


def states(folder: Path, name: str) -> dict[str, str]:
    """The state of each job that was submitted. One that Slurm has forgotten has ended.

    If Slurm does not answer there are none, which the executor takes for "still running". After a
    failed query it would forget every job, and wait for ever.
    """
    submitted = (folder / SUBMITTED).read_text().split()  # first, so that squeue knows them all
    query = ["squeue", "--format=%i|%T", "--states=all", "--noheader", "--name", name]
    try:  # `--all` adds hidden partitions
        listed = subprocess.check_output([*query, "--all"], text=True, timeout=QUERY_SECONDS)
    except subprocess.SubprocessError:
        return {}
    shown = dict(re.findall(r"(\d+)\|(\w+)", listed))
    return {
        job: ENDED if shown.get(job) in (None, *NOT_COMING_BACK) else shown[job]
        for job in submitted
    }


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
