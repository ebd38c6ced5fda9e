# Find the key files that are missing, and freeze the plan for the jobs.

import shutil
from dataclasses import replace

from snakemake.settings.types import DeploymentMethod

from tabenc.pipeline.jobs import gpus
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
    on_slurm = workflow.non_local_exec and shutil.which("sbatch")
    first = before_training() if on_slurm and study.execution.selftest else []
    return JobInputs(state, KEYS, forced, {stages.get(name) for name in asked.until}, first)


onstart:
    asked = workflow.dag_settings
    whole_study = not (frozen or asked.until or asked.omit_from or set(asked.targets) - {"all"})
    if whole_study and workflow.local_exec and job_inputs().needs_a_device:
        if study.device == "gpu" and not gpus.visible():
            sys.exit(f"error: {gpus.NO_GPU}")
