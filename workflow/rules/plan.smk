# Check the config, and plan the study.

from tabenc.pipeline import require_rules

require_rules(2)

from pathlib import Path

from tabenc.config.experiment import NAME
from tabenc.core.errors import exit_on_error
from tabenc.pipeline.plan import Plan
from tabenc.pipeline.state import State
from tabenc.pipeline.workflow.start import make_plan

WORKFLOW = Path(str(workflow.current_basedir)).resolve().parent

with exit_on_error():
    if frozen:
        plan = Plan.read(Path(frozen["plan"]))
    else:
        plan = make_plan(config, list(map(Path, workflow.config_settings.configfiles)))

study, folder, state = plan.study, plan.folder, State(plan)
READY = folder.ready
RUN = "{experiment}/{encoding}/seed{seed}"


wildcard_constraints:
    experiment=NAME,
    encoding="[^/]+",
    seed=r"\d+",
    split=f"train|validation|test/{NAME}",
    dataset="wikisql|wtq",
