# Find the key files that are missing, and freeze the plan for the jobs.

from dataclasses import replace
from functools import partial
from types import SimpleNamespace

from snakemake.settings.types import DeploymentMethod

from tabenc.pipeline.jobs import gpus
from tabenc.pipeline.slurm import controller
from tabenc.pipeline.workflow.freeze import Frozen, freeze
from tabenc.pipeline.workflow.inputs import JobInputs, keys_to_write
from tabenc.pipeline.workflow.notices import notices
from tabenc.pipeline.workflow.start import forced_jobs


@once_for(config)
def freeze_study():
    """The missing key files, and the frozen copy that the jobs run from."""
    if frozen:
        return [], Frozen(Path(frozen["library"]), Path(frozen["plan"]))
    in_conda = DeploymentMethod.CONDA in workflow.deployment_settings.deployment_method
    with exit_on_error():
        keys = keys_to_write(state)
        for line in notices(state):
            logger.warning(line)
        copy = freeze(plan_for_jobs(keys), WORKFLOW, "python" if in_conda else sys.executable)
    paths = {"library": str(copy.library.resolve()), "plan": str(copy.plan)}
    os.environ[FROZEN] = json.dumps(paths | {"process": PROCESS})
    return keys, copy


def plan_for_jobs(keys):
    return replace(plan, keys=tuple(map(str, keys)))


KEYS, copy = freeze_study()

# A new sentinel file forces `select` to run, even if the key files to write again exist already.
SELECTED = [copy.plan.with_suffix(".selected")] if KEYS else []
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
def job_inputs():
    """What each job waits for. Only an input function can ask, when the targets are known."""
    # Snakemake may start a finished run's job for reasons of its own, as after a kill, and does
    # not tell the job why. So the plan says which jobs the user has forced: no other replaces a run.
    stages = {  # by the rules' names, which a workflow that uses this one as a module may change
        used.name: stage
        for stage in ("download", "generate", "check", "train", "evaluate", "score")
        for used in rules_from(stage)
    }
    asked = workflow.dag_settings
    named = {*asked.forcerun, *(asked.targets if asked.forcetargets else ())}
    if forced := forced_jobs(plan, stages if asked.forceall else named, stages):
        copy.write_plan(replace(plan_for_jobs(KEYS), forced=forced))
    drop_the_default_rate_limit()
    if on_slurm := workflow.non_local_exec and controller.has_slurm():
        shared = copy.plan.with_suffix(".slurm")
        controller.put_stand_ins_on_path(copy.library, shared)
        controller.pass_on_notes(shared, partial(print, file=sys.stderr))
        controller.keep_polling(remote_executor)
        set_slurm_resources()
    first = before_training() if on_slurm and study.execution.selftest else []
    return JobInputs(state, KEYS, forced, {stages.get(name) for name in asked.until}, first)


onstart:
    asked = workflow.dag_settings
    whole_study = not (frozen or asked.until or asked.omit_from or set(asked.targets) - {"all"})
    if whole_study and workflow.local_exec and job_inputs().needs_a_device:
        if study.device == "gpu" and not gpus.visible():
            sys.exit(f"error: {gpus.NO_GPU}")
