"""What Slurm's queue says of a workflow's jobs, and which of the waiting ones would never start."""

import re
import subprocess
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from tabenc.pipeline.slurm.commands import ask

WAITING = ("PENDING", "REQUEUE_HOLD", "RESV_DEL_HOLD", "SPECIAL_EXIT")
FAILED = ("BOOT_FAIL", "CANCELLED", "DEADLINE", "FAILED", "OUT_OF_MEMORY", "TIMEOUT")
# squeue shows these only of a job that will not be requeued. It may have finished its work.
INTERRUPTED = ("PREEMPTED", "NODE_FAIL")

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


class Entry(NamedTuple):
    """A job's line in the queue."""

    state: str
    reason: str
    partitions: str

    @property
    def is_held_up(self) -> bool:
        """Whether the job waits for more than its turn."""
        return self.state in WAITING and self.reason not in IN_ITS_TURN


def entries(name: str) -> dict[str, Entry] | None:
    """The jobs of that name that Slurm remembers, by id, or None if it does not answer."""
    query = ["squeue", "--format=%i|%T|%r|%P", "--states=all", "--noheader", "--name", name]
    try:  # `--all` adds hidden partitions
        printed = ask(*query, "--all")
    except (OSError, subprocess.SubprocessError):
        return None
    # An array's tasks, as in 7_1, are left out.
    lines = re.findall(r"^(\d+)\|(\w+)\|([^|\n]*)\|(.*)", printed, re.MULTILINE)
    return {job_id: Entry(*fields) for job_id, *fields in lines}


def cancel_hopeless(queue: dict[str, Entry], say: Callable[[str], None]) -> list[str]:
    """Cancel the jobs that would never start, and return their ids. Says why each job waits."""
    hopeless = set()
    for entry in dict.fromkeys(entry for entry in queue.values() if entry.is_held_up):
        if advice := _advice_if_hopeless(entry):
            hopeless.add(entry)
            say(f"Slurm would never start a job, so it is cancelled ({entry.reason}). {advice}")
        else:
            say(f"a job is waiting in Slurm's queue ({entry.reason.partition(',')[0]})")
    if job_ids := [job_id for job_id, entry in queue.items() if entry in hopeless]:
        with suppress(OSError, subprocess.SubprocessError):  # the next poll tries again
            ask("scancel", *job_ids, seconds=10)
            return job_ids
    return []


def _advice_if_hopeless(held_up: Entry) -> str | None:
    """What to tell the user of this job, or None if it may yet start."""
    reason = held_up.reason
    if HELD_AFTER_A_FAILURE.search(reason):
        return "If that happens again, tell the cluster's administrators"
    if reason in REFUSED_BY_ACCOUNTING and _enforces_accounts():
        return "Check `slurm_account` and `qos` in the profile"
    # A job that names several partitions shows the reason of one, and may start in another.
    refused_here = REFUSED_BY_THE_PARTITION.search(reason) and "," not in held_up.partitions
    if refused_here or REFUSED_EVERYWHERE.search(reason):
        return "Check the account, the partitions, `runtime` and the resources in the profile"
    return None


def _enforces_accounts() -> bool:
    """Whether an invalid account bars a job. A cluster without accounting starts it anyway."""
    with suppress(OSError, subprocess.SubprocessError):
        settings = ask("scontrol", "show", "config", seconds=4)
        return not re.search(r"AccountingStorageEnforce\s*= none", settings)
    return False  # the next poll asks again
