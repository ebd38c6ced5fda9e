"""Which of sbatch's refusals are worth waiting out."""

import os
import re
import subprocess
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from threading import Event

from tabenc.pipeline.slurm.commands import ask

AT_THE_LIMIT = re.compile(r"\w*(Max|Grp)Submit\w*")  # as in AssocMaxSubmitJobLimit
AT_OWN_LIMIT = re.compile(r"MaxSubmitJob(PerUser)?Limit")  # only the user's own jobs count
NO_ANSWER = re.compile("Unable to contact slurm controller|Socket timed out")
LONGEST_PAUSE, TRIES_WITH_NO_ANSWER, TRIES_WITH_NO_JOBS = 60, 30, 3


def submit_patiently(
    submit: Callable[[], str | None], stopping: Event, say: Callable[[str], None]
) -> str | None:
    """The refusal that waiting did not cure, or None once the job is submitted or unwanted.

    `submit` tries once, and returns its refusal if there is one.
    """
    no_jobs = True  # a limit that refuses a user who has none is zero, and waiting will not help
    unanswered = 0
    for tries in count():
        if stopping.is_set() or not (refusal := submit()):
            break
        silence = NO_ANSWER.search(refusal) if unanswered < TRIES_WITH_NO_ANSWER else None
        unanswered = unanswered + 1 if silence else 0
        if not (reason := AT_THE_LIMIT.search(refusal) or silence):
            return refusal
        no_jobs = no_jobs and bool(AT_OWN_LIMIT.search(refusal)) and _has_no_jobs()
        if not no_jobs:
            say(f"jobs are waiting to be submitted ({reason[0]})")
        elif tries == TRIES_WITH_NO_JOBS:
            say("this account may submit no job at all; check slurm_account in the profile")
            return refusal
        stopping.wait(min(2**tries, LONGEST_PAUSE))
    return None


def _has_no_jobs() -> bool:
    with suppress(subprocess.SubprocessError):
        return not ask("squeue", "--noheader", "--all", f"--user={os.getuid()}").strip()
    return False
