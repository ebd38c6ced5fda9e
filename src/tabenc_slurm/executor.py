"""The subclass of Snakemake's Slurm executor."""

import inspect
import threading
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import snakemake_executor_plugin_slurm as stock
from snakemake.iocontainers import ResourceList
from snakemake_interface_executor_plugins.executors.base import SubmittedJobInfo

from tabenc import SNAKEFILE
from tabenc_slurm import squeue
from tabenc_slurm.batch_script import BatchScript
from tabenc_slurm.gpu_request import GpuRequest, single_request
from tabenc_slurm.refusals import submit_patiently

STARTS = Path(".snakemake/tabenc/slurm")
Job = Any  # a job or a group of Snakemake's, or a StudyJob


class StudyJob:
    """A job of one of tabenc's rules as sbatch is to see it: asking for its GPU in one way."""

    def __init__(self, job: Job) -> None:
        self.original = job
        request = single_request(GpuRequest(*map(job.resources.get, GpuRequest._fields)))
        resources = dict(job.resources.items()) | request._asdict()
        self.resources = ResourceList(
            fromdict={name: value for name, value in resources.items() if value is not None}
        )

    def __getattr__(self, name: str) -> Any:
        return getattr(self.original, name)


class Executor(stock.Executor):
    """Waits at a submit limit, settles jobs that vanish or would never start, and relays SIGTERM.

    Compute nodes run the stock executor of job steps, and need nothing of this package.
    """

    def __post_init__(self, *arguments: Any) -> None:
        super().__post_init__(*arguments)
        self.batch_script = BatchScript(STARTS / self.run_uuid)
        self.stopping = threading.Event()
        self.submitting = threading.local()  # the stock executor submits from several threads
        self.accounts: dict[object, list[str]] = {}
        self.cancelled: set[str] = set()
        self.say_once = cache(self.logger.warning)  # a job may wait for days

    # The job's request and command.

    def run_jobs(self, jobs: list[Job]) -> None:
        super().run_jobs([StudyJob(job) if _is_of_a_study(job) else job for job in jobs])

    def get_job_args(self, job: Job) -> str:
        arguments = super().get_job_args(_original(job))
        if _original(job).resources.get("gpu") and not job.resources.get("gpu"):
            return f"{arguments} --resources gpu=0"  # or the node's srun would ask with --gpus
        return arguments

    def get_python_executable(self) -> str:
        """The first words of a job's command."""
        return self.batch_script.around(super().get_python_executable())

    def get_account_arg(self, job: Job) -> Iterator[str]:
        """As the stock executor's, which would ask Slurm's database again at every try."""
        account = job.resources.get("slurm_account")
        if account not in self.accounts:
            self.accounts[account] = list(super().get_account_arg(job))
        return iter(self.accounts[account])

    # Submitting and cancelling.

    def run_job(self, job: Job) -> None:
        if refusal := submit_patiently(lambda: self.try_once(job), self.stopping, self.say_once):
            self.report_job_error(SubmittedJobInfo(job), msg=refusal)

    def try_once(self, job: Job) -> str | None:
        """Submit the job, or return the error that the stock executor would have reported."""
        errors = self.submitting.errors = []
        try:
            super().run_job(job)
        finally:
            del self.submitting.errors
        return errors[0] if errors else None

    def report_job_submission(self, job_info: SubmittedJobInfo, register_job: bool = True) -> None:
        super().report_job_submission(replace(job_info, job=_original(job_info.job)), register_job)

    def report_job_error(self, job_info: SubmittedJobInfo, msg: Any = None, **details: Any) -> None:
        if hasattr(self.submitting, "errors"):
            self.submitting.errors.append(msg)
        else:
            super().report_job_error(replace(job_info, job=_original(job_info.job)), msg, **details)

    def cancel(self) -> None:
        self.stopping.set()  # or jobs that wait to be submitted would take the freed places
        super().cancel()
        self.cancel_jobs(self.active_jobs)  # any that a thread was submitting or asking about

    def cancel_jobs(self, active_jobs: list[SubmittedJobInfo]) -> None:
        new = [job for job in active_jobs if job.external_jobid not in self.cancelled]
        super().cancel_jobs(new)
        self.cancelled.update(str(job.external_jobid) for job in new)

    # Following the jobs.

    async def check_active_jobs(
        self, active_jobs: list[SubmittedJobInfo]
    ) -> AsyncIterator[SubmittedJobInfo]:
        """Report the jobs that have ended, and yield the others.

        The stock executor waits for ever for a job that Slurm has forgotten or preempted, and
        forgets every job if a query fails. It is left only those that squeue does not list by
        their ids. While it has none, it keeps the pause between queries at its first length.
        """
        unlisted = [job for job in active_jobs if not _is_listed_by_id(job)]
        async for job in super().check_active_jobs(unlisted):
            yield job
        listed = list(filter(_is_listed_by_id, active_jobs))
        if not listed:
            return
        if (queue := squeue.entries(self.run_uuid)) is None:
            self.say_once("squeue does not answer, so no job counts as ended until it does")
            for job in listed:
                yield job
            return
        cancelled = squeue.cancel_hopeless(queue, self.say_once)
        for job in listed:
            job_id = str(job.external_jobid)
            if job_id in cancelled:
                self.report_end(job, "CANCELLED")
            elif state := self.final_state(job_id, queue.get(job_id)):
                self.report_end(job, state)
            else:
                yield job

    def final_state(self, job_id: str, entry: squeue.Entry | None) -> str | None:
        """How the job ended, or None if it goes on."""
        if entry and entry.state not in squeue.INTERRUPTED:
            return entry.state if entry.state in ("COMPLETED", *squeue.FAILED) else None
        # Snakemake would wait `latency-wait` for the outputs of a job that has not succeeded.
        if self.batch_script.has_succeeded(job_id):
            return "COMPLETED"
        return entry.state if entry else "no longer in the queue"

    def report_end(self, job: SubmittedJobInfo, state: str) -> None:
        log = (job.aux or {})["slurm_logfile"]
        if state != "COMPLETED":
            message = f"Slurm job {job.external_jobid} failed: {state}. "
            self.report_job_error(job, msg=message, aux_logs=[str(log)])
            return
        self.report_job_success(job)
        if not self.executor_settings.keep_successful_logs:
            with suppress(OSError):
                log.unlink()


def _original(job: Job) -> Job:
    return job.original if isinstance(job, StudyJob) else job


def _is_of_a_study(job: Job) -> bool:
    """Whether the job's command is from tabenc's rule files, whatever `use rule` has changed."""
    files = (inspect.getfile(one.rule.run_func) for one in (job.jobs if job.is_group() else [job]))
    return any(Path(file).resolve().is_relative_to(SNAKEFILE.parent) for file in files)


def _is_listed_by_id(job: SubmittedJobInfo) -> bool:
    """Not so a task of an array, or a job on another cluster."""
    elsewhere = any(map(job.job.resources.get, ("cluster", "clusters", "slurm_cluster")))
    return str(job.external_jobid).isdigit() and not elsewhere
