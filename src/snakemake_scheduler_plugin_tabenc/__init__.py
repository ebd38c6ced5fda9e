"""`scheduler: tabenc` is the greedy scheduler, without the default limit of 100 jobs a second.

Under any such limit, each job that ends adds a look at all waiting jobs to every later second, so
in a large study Snakemake soon takes a whole core. No value of `max-jobs-per-timespan` turns the
limit off, and a long timespan keeps Snakemake from exiting for that long.
"""

from snakemake.scheduling import greedy
from snakemake.scheduling.greedy import SchedulerSettings

__all__ = ["Scheduler", "SchedulerSettings"]


class Scheduler(greedy.Scheduler):
    def __post_init__(self) -> None:
        super().__post_init__()
        settings = self.dag.workflow.scheduling_settings
        rate = settings.max_jobs_per_timespan
        if rate and (rate.max_jobs, rate.timespan) == (100, 1):  # any other is the user's own
            settings.max_jobs_per_timespan = None
