# Freeze the plan for the jobs, and find which of them are due.

from dataclasses import replace
from functools import partial
from types import SimpleNamespace

from snakemake.settings.types import DeploymentMethod

from tabenc.pipeline.jobs import gpus
from tabenc.pipeline.slurm import controller
from tabenc.pipeline.start.freeze import Frozen, freeze
from tabenc.pipeline.start.schedule import Schedule
from tabenc.pipeline.start.notices import notices
from tabenc.pipeline.start.command_line import forced_jobs


@once_for(config)
def freeze_study():
    """The frozen copy that the jobs run from."""
    if frozen:
        return Frozen(Path(frozen["library"]), Path(frozen["plan"]))
    in_conda = DeploymentMethod.CONDA in workflow.deployment_settings.deployment_method
    with exit_on_error():
        for line in notices(state):
            logger.warning(line)
        copy = freeze(plan, WORKFLOW, "python" if in_conda else sys.executable)
    paths = {"library": str(copy.library.resolve()), "plan": str(copy.plan)}
    os.environ[FROZEN] = json.dumps(paths | {"process": PROCESS})
    return copy


copy = freeze_study()

# `select` writes this file, which is new at each start. It is an input of every job that is due.
SELECTED = copy.plan.with_suffix(".selected")
# Each start has a self-test of its own, since drivers and profiles change.
TESTED, REACHED = (copy.plan.with_suffix(suffix) for suffix in (".tested", ".reached"))


def remote_executor():
    return workflow.scheduler and workflow.scheduler.get_executor(SimpleNamespace(is_local=False))


def drop_the_default_rate_limit():
    """Under a limit, each job that ends adds a look at all waiting jobs to every later second."""
    settings = workflow.scheduling_settings
    rate = settings and settings.max_jobs_per_timespan
    if rate and (rate.max_jobs, rate.timespan) == (100, 1):
        settings.max_jobs_per_timespan = None


@once_for(config)
def stages():
    """The stage of each rule's name, which a workflow that uses this one may have changed."""
    names = ["download", "generate", "check", "train", "evaluate", "score", "analyse", "figures"]
    found = {used.name: stage for stage in names for used in rules_from(stage)}
    return found | {used.name: "report" for used in rules_from("write_report")}


def stops_at(*wanted):
    """Whether `--until` names a rule of one of those stages."""
    return any(stages().get(name) in wanted for name in workflow.dag_settings.until)


@once_for(config)
def schedule():
    """The jobs that are due. Only an input function can ask, when the targets are known."""
    # Snakemake may start a finished run's job for reasons of its own, as after a kill, and does
    # not tell the job why. So the plan says which jobs the user has forced: no other replaces a run.
    asked = workflow.dag_settings
    named = {*asked.forcerun, *(asked.targets if asked.forcetargets else ())}
    if forced := forced_jobs(plan, stages() if asked.forceall else named, stages()):
        copy.write_plan(replace(plan, forced=forced))
    drop_the_default_rate_limit()
    if workflow.non_local_exec and controller.has_slurm():
        shared = copy.plan.with_suffix(".slurm")
        controller.put_stand_ins_on_path(copy.library, shared)
        controller.pass_on_notes(shared, partial(print, file=sys.stderr))
        controller.keep_polling(remote_executor)
        set_slurm_resources()
    with exit_on_error():
        return Schedule(state, forced)


onstart:
    asked = workflow.dag_settings
    whole_study = not (frozen or asked.until or asked.omit_from or set(asked.targets) - {"all"})
    if whole_study and workflow.local_exec and schedule().needs_a_device:
        if study.device == "gpu" and not gpus.visible():
            sys.exit(f"error: {gpus.NO_GPU}")
