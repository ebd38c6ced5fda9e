# Check the config, and plan the study.

from pathlib import Path

from snakemake.settings.types import DeploymentMethod

from tabenc.pipeline import gpus
from tabenc.config.experiment import NAME
from tabenc.core.errors import exit_on_error
from tabenc.pipeline import freeze
from tabenc.pipeline.plan import Plan
from tabenc.pipeline.schedule import Schedule
from tabenc.pipeline.start import start

WORKFLOW = Path(str(workflow.current_basedir)).resolve().parent

with exit_on_error():
    if frozen:
        copy = Path(frozen)
        plan = Plan.read(copy / freeze.PLAN)
    else:
        in_conda = DeploymentMethod.CONDA in workflow.deployment_settings.deployment_method
        python = "python" if in_conda else sys.executable
        plan = start(config, [Path(path) for path in workflow.overwrite_configfiles or ()])
        copy = freeze.freeze(plan, WORKFLOW / "scripts", python, workflow.output_settings.dryrun)
        os.environ[FROZEN] = str(copy.resolve())
    schedule = Schedule(plan)
    for line in () if frozen else schedule.warnings():
        logger.warning(line)

study, folder = plan.study, plan.folder
READY = folder.state / "ready"
RUN = "{experiment}/{encoding}/seed{seed}"


wildcard_constraints:
    experiment=NAME,
    encoding="[^/]+",
    seed=r"\d+",
    split=f"train|validation|test/{NAME}",
    dataset="wikisql|wtq",


onstart:
    if workflow.local_exec and study.device == "gpu" and not gpus.visible():
        if any(stage_of(job.rule) for job in workflow.dag.needrun_jobs()):
            sys.exit(f"error: {gpus.NO_GPU}")
