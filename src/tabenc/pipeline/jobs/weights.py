"""Which runs keep their weights. Dropping them never makes a run train again."""

from tabenc.config.experiment import RunId
from tabenc.config.grid import Grid
from tabenc.config.study import Study
from tabenc.core.files import remove
from tabenc.encoding.grid import BY_NAME, Encoding
from tabenc.pipeline.plan import Plan
from tabenc.pipeline.state import State
from tabenc.pipeline.store.keys import KeyFile


def unkept(study: Study) -> set[RunId]:
    """The runs whose weights are deleted once tested: never one that another run starts from."""
    wanted = study.execution.keep_weights
    if wanted == Grid() or keep_weights_mistake(study):
        return set()
    kept = set(map(str, wanted.select(also=BY_NAME))) if wanted else set()
    needed = set(map(study.parent, study.runs()))
    return {run for run in study.runs() if run.encoding not in kept and run not in needed}


def keep_weights_mistake(study: Study) -> str | None:
    """How `keep_weights` misses the study's runs, if it does. One wrong name may be a typo."""
    wanted = study.execution.keep_weights
    if wanted is None or wanted == Grid():
        return None
    trained = {run.encoding for run in study.runs()}
    if strangers := [
        name for name in wanted.names or () if str(Encoding.parse(name)) not in trained
    ]:
        return f"names {', '.join(strangers)}, which is no run of this config"
    if trained.isdisjoint(map(str, wanted.select(also=BY_NAME))):
        return "names no run of this config"
    return None


def droppable(state: State) -> list[RunId]:
    """The runs that have been tested and still have weights that are not to be kept."""
    runs = (run for run in unkept(state.plan.study) if state.result(run).folder.model.exists())
    return sorted(run for run in runs if not state.evaluation_reason(run))


def dropping_key(plan: Plan) -> KeyFile:
    """The key file of the job that drops weights."""
    settings = plan.study.execution.model_dump(mode="json", include={"keep_weights"})
    return KeyFile(plan.folder.state / "keys/drop_weights", {"settings": settings, "code": {}})


def drop_weights(plan: Plan) -> None:
    dropping_key(plan).require("keep_weights")
    state = State(plan)
    for run in droppable(state):
        remove(state.result(run).folder.model)
