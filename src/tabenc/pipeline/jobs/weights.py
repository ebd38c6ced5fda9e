"""Which runs keep their weights. Dropping them never makes a run train again."""

from tabenc.config.experiment import RunId
from tabenc.config.grid import Grid
from tabenc.config.study import Study
from tabenc.core.files import remove
from tabenc.core.hub import WEIGHTS
from tabenc.encoding.grid import BY_NAME, Encoding
from tabenc.pipeline.history import keeps_the_same_weights
from tabenc.pipeline.plan import Plan
from tabenc.pipeline.state import State
from tabenc.pipeline.storage.runs import MODEL


def unkept(study: Study) -> set[RunId]:
    """The runs whose weights are deleted once tested: never one that another run starts from."""
    wanted = study.execution.keep_weights
    if wanted == Grid() or keep_weights_mistake(study):
        return set()
    kept = set(map(str, wanted.select(also=BY_NAME))) if wanted else set()
    needed = {*map(study.parent, study.runs()), *filter(study.is_served, study.runs())}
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


def has_weights(state: State, run: RunId) -> bool:
    found = state.wanted(run)
    return bool(found and (found.result.model / WEIGHTS).exists())


def droppable(state: State) -> list[RunId]:
    """The runs that have been tested and still have weights that are not to be kept."""
    runs = (run for run in unkept(state.plan.study) if has_weights(state, run))
    return sorted(run for run in runs if not state.evaluation_reason(run))


def drop_weights(plan: Plan) -> None:
    state = State(plan)
    # A forced run needs its weights, and its own job drops them.
    unforced = [
        run
        for run in droppable(state)
        if not (plan.forced.has("train", run) or plan.forced.has("evaluate", run))
    ]
    drop_weights_of(state, *unforced)


def drop_weights_of(state: State, *runs: RunId) -> None:
    """Delete the model of each wanted result, and its copy, unless a later start keeps them."""
    if not keeps_the_same_weights(state.plan):
        return
    for run in runs:
        result = state.result(run)
        if result.shown:
            remove(state.folder(run).path / MODEL)
        remove(result.model)
