"""The first job of a start. It makes each run's folder show the result that the config asks for."""

from tabenc.config.experiment import RunId
from tabenc.pipeline import history, saved_config
from tabenc.pipeline.old_formats.folders import migrate
from tabenc.pipeline.plan import Plan
from tabenc.pipeline.state import State
from tabenc.pipeline.storage.lock import forget_failure, taken_over


def is_due(state: State) -> bool:
    plan = state.plan
    recorded = history.is_remembered(plan) and saved_config.is_saved(plan)
    return not (recorded and all(map(state.is_in_place, plan.study.runs())))


def select(plan: Plan) -> None:
    history.remember_start(plan)  # from now on, no job of an earlier config takes a run
    saved_config.save(plan)
    state = State(plan)
    for run in [run for run in plan.study.runs() if not state.is_in_place(run)]:
        with taken_over(folder := state.folder(run)):
            if state.shown(run) != state.wanted(run):
                forget_failure(folder)
            put_in_place(state.reread(), run)


def put_in_place(state: State, run: RunId) -> State:
    """Show all that there is of the wanted result, and no other. Returns the state after that.

    Only the holder of the run's lock may call this.
    """
    state, folder = migrated(state, run), state.folder(run)
    if (shown := state.shown(run)) and state.is_deleted(run, shown):
        shown.result.rewrite(shown.result.record() | {"deleted": True})
    if not (found := state.wanted(run)):
        folder.clear()
        return state.reread()
    if not found.migrated:
        found.result.rewrite(found.record)
    evaluated = not state.evaluation_reason(run)
    folder.show(found.result)
    if evaluated:
        state.predictions(run).show(folder, state.test_sets(run.experiment))
    return state.reread()


def migrated(state: State, run: RunId) -> State:
    """The state once each of the run's results has its place under keys/."""
    if not state.flat_results(run):
        return state
    for flat in state.flat_results(run):
        migrate(state.folder(run), flat)
    for found in (state := state.reread()).results(run):
        if not found.migrated:
            found.result.rewrite(state.translator.with_tokenizer_config(found.result.record(), run))
    return state.reread()
