"""Which runs keep their weights. Dropping them never makes a run train again."""

from pathlib import Path

from tabenc.config.experiment import RunId
from tabenc.core.errors import TabencError
from tabenc.core.files import remove
from tabenc.core.hub import WEIGHTS
from tabenc.pipeline.plan import Plan
from tabenc.pipeline.state import State


def require_weights(plan: Plan, run: RunId) -> None:
    folder = plan.folder.run(run)
    if not (folder / "model" / WEIGHTS).exists():
        raise TabencError(
            f"{run} needs its weights, which were not kept. To train it again, delete {folder}"
        )


def unkept(plan: Plan) -> set[RunId]:
    """The runs whose weights are deleted once tested: never one that another run starts from."""
    study, wanted = plan.study, plan.study.execution.keep_weights
    kept = set(map(str, wanted.select())) if wanted else set()
    needed = set(map(study.parent, study.runs()))
    return {run for run in study.runs() if run.encoding not in kept and run not in needed}


def weights_to_drop(plan: Plan) -> list[Path]:
    state, models = State(plan), {run: plan.folder.run(run) / "model" for run in unkept(plan)}
    return [model for run, model in models.items() if model.exists() and not state.evaluation(run)]


def drop_weights(plan: Plan) -> None:
    for model in weights_to_drop(plan):
        remove(model)
