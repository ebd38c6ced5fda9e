# Check the config, and plan the study.

from pathlib import Path

from tabenc.config.section import NAME
from tabenc.core.errors import exit_on_error
from tabenc.pipeline.plan import Plan
from tabenc.pipeline.state import State
from tabenc.pipeline.start.once import once_for
from tabenc.pipeline.start.command_line import make_plan


@once_for(config)
def plan_and_state():
    with exit_on_error():
        if frozen:
            plan = Plan.read(Path(frozen["plan"]))
        else:
            plan = make_plan(config, list(map(Path, workflow.config_settings.configfiles)))
    return plan, State(plan)


plan, state = plan_and_state()
study, folder = plan.study, plan.folder
READY, SELECTED = folder.ready, folder.state / "selected"
RUN = "{experiment}/{encoding}/seed{seed}"

# For `--sdm conda`. A file in the study's folder takes the place of the packaged one.
OWN_ENV = Path("envs/tabenc.yaml").resolve()
ENV_FILE = OWN_ENV if OWN_ENV.is_file() else WORKFLOW / "envs/tabenc.yaml"
CONDA_ENV = str(ENV_FILE).replace("{", "{{").replace("}", "}}")  # or braces would be wildcards


wildcard_constraints:
    experiment=NAME,
    encoding="[^/]+",
    seed=r"\d+",
    split=f"train|validation|test/{NAME}",
    dataset="wikisql|wtq",
