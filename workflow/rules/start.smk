# Freeze the plan for the jobs, and find which of them are due.

from dataclasses import replace

from snakemake.settings.types import DeploymentMethod

from tabenc.pipeline.jobs import gpus
from tabenc.pipeline.start.command_line import forced_jobs
from tabenc.pipeline.start.freeze import Frozen, freeze
from tabenc.pipeline.start.notices import notices
from tabenc.pipeline.start.schedule import Schedule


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


@once_for(config)
def plain_schedule():
    """The jobs that are due in the whole study, if none is forced."""
    with exit_on_error():
        return Schedule(state)


# `all` asks for this new file if anything is due, so that no file's time can hold `select` back.
STARTED = [] if frozen or not plain_schedule().due else [copy.plan.with_suffix(".started")]
# Each start has a self-test of its own, since drivers and profiles change.
TESTED, REACHED = (copy.plan.with_suffix(suffix) for suffix in (".tested", ".reached"))


@once_for(config)
def stages():
    """The stage of each rule's name, which a workflow that uses this one may have changed."""
    names = ["download", "generate", "check", "train", "evaluate", "score", "analyse", "figures"]
    others = {"one_figure": "item", "one_table": "item", "write_report": "report"}
    own = {name: name for name in names} | others
    return {used.name: stage for name, stage in own.items() for used in rules_from(name)}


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
    return Schedule(state, forced) if forced else plain_schedule()


onstart:
    asked = workflow.dag_settings
    whole_study = not (frozen or asked.until or asked.omit_from or set(asked.targets) - {"all"})
    if whole_study and workflow.local_exec and schedule().needs_a_device:
        if study.device == "gpu" and not gpus.visible():
            sys.exit(f"error: {gpus.NO_GPU}")
