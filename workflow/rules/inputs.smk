# The input functions of the rules. On a compute node they give nothing: the start has waited.

import shutil
from functools import cache

from snakemake.settings.types import RerunTrigger

from tabenc.pipeline.start.command_line import asks_for_single_items


@cache
def is_there(path):
    return path.exists()


def when_due(stage, *after):
    """An input function: the output of `select` and the files of `after`.

    If the job is due, they make it run. If it is not, they are `ancient`, and never missing.
    """

    def inputs(wildcards):
        if frozen:
            return []
        is_of_a_run = stage in ("train", "evaluate")
        job = (stage, run_of(wildcards)) if is_of_a_run else (stage, *wildcards)
        if job in schedule().due:
            trains = stage == "train" and not study.is_served(job[1])
            return [SELECTED, *after, *(self_test() if trains else [])]
        if is_of_a_run and schedule().is_only_copied(*job):  # and yet the user asks for it
            return [SELECTED]
        return [ancient(path) for path in (SELECTED, *after) if is_there(path)]

    return inputs


def new_plan(wildcards):
    """This start's plan, if there is anything to do. It is newer than the output of `select`."""
    return [copy.plan] if not frozen and schedule().due else []


def unless_asked_alone(wildcards):
    """A file that nothing makes, if only single figures are asked for: another rule must do."""
    asked, scheduling = workflow.dag_settings, workflow.scheduling_settings
    if frozen or not asked.targets:
        return []
    # Snakemake takes whatever these flags name for a target too.
    flagged = [*asked.forcerun, *asked.until, *(scheduling.prioritytargets if scheduling else ())]
    alone = asks_for_single_items(plan, {*asked.targets, *flagged}, stages())
    return [folder.state / "never_made"] if alone else []


def archive_of(wildcards):
    source = study.experiments[wildcards.experiment].data.splits[wildcards.split]
    return [stamp("download", dataset)] if (dataset := plan.downloaded(source)) else []


def splits_of(wildcards):
    splits = study.experiments[wildcards.experiment].data.splits
    return [stamp("generate", wildcards.experiment, split) for split in splits]


def parent_run(wildcards):
    parent = study.parent(run_of(wildcards))
    return output_of("train", parent) if parent else []


def trained_run(wildcards):
    return output_of("train", run_of(wildcards))


def evaluated_runs(wildcards):
    # Snakemake takes milliseconds to find that a job need not run, and a study has thousands.
    if frozen or (
        ("score", wildcards.experiment) not in schedule().due and runs_only_what_is_due()
    ):
        return []
    return [path for run in study.runs(wildcards.experiment) for path in output_of("evaluate", run)]


def runs_only_what_is_due():
    """Not so with `--summary`, `--touch`, other `--rerun-triggers` and the like, which see all jobs."""
    executes = workflow.execution_settings and not workflow.touch
    return executes and set(workflow.rerun_triggers) == {RerunTrigger.MTIME}


def output_of(stage, run):
    """The output of a run's `train` or `evaluate` job, unless `select` puts it in place."""
    # With `--until`, Snakemake reaches `select` only through the jobs of the named rule.
    if frozen or (schedule().is_only_copied(stage, run) and not stops_at(stage, "train")):
        return []
    return [folder.run(run) / ("run.json" if stage == "train" else "evaluation.json")]


@cache
def self_test():
    """What training waits for on Slurm. An outer workflow may have left these rules out."""
    wanted = study.execution.selftest and workflow.non_local_exec and shutil.which("sbatch")
    return [REACHED] if wanted and rules_from("selftest") and rules_from("reach") else []
