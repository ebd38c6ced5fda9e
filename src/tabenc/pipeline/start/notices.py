"""What a start says before any job: what it will do again and why, and what it will delete."""

from collections import Counter
from collections.abc import Iterator

from tabenc.config.experiment import RunId
from tabenc.pipeline.identity.basis import NEW, first_few
from tabenc.pipeline.jobs.weights import has_weights, keep_weights_mistake, unkept
from tabenc.pipeline.state import State


def notices(state: State) -> list[str]:
    return [*_of_runs(state), *_of_damage(state), *_of_weights(state)]


def runs(count: int) -> str:
    """`1 run`, or `2 runs`."""
    return f"{count:,} run{'s' * (count != 1)}"


def _of_runs(state: State) -> Iterator[str]:
    plan = state.plan
    counts = Counter((run.experiment, _of_run(state, run)) for run in plan.study.runs())
    yield from (f"{name}: {runs(count)} {text}" for (name, text), count in counts.items() if text)
    unfinished = [run for run in plan.study.runs() if not state.trained(run)]
    replaced = {run: found.record for run in unfinished if (found := state.replaced(run))}
    if replaced:
        yield "The earlier runs are kept, and come back if you undo the change."
    edited = any(
        old["basis"]["code"] != plan.training(run)["code"] for run, old in replaced.items()
    )
    if edited or any(_decoded_by_other_code(state, run) for run in plan.study.runs()):
        yield "If an edit of the code changes no result, `tabenc accept` keeps these runs."
    shown = {run: found for run in unfinished if (found := state.shown(run))}
    if deleted := sum(state.is_deleted(run, found) for run, found in shown.items()):
        yield (
            f"{runs(deleted)} will be trained again after --delete-all-output. The old results "
            "stay until you prune them; docs/cluster.md says how to bring one back."
        )


def _decoded_by_other_code(state: State, run: RunId) -> bool:
    if state.evaluation_reason(run) in (None, NEW):
        return False
    code = state.plan.decoding(run.experiment)["code"]
    entries = state.predictions(run).last_asked_for().values()
    return any(entry["basis"]["code"] != code for entry in entries)


def _of_run(state: State, run: RunId) -> str | None:
    if reason := state.training_reason(run):
        return None if reason == NEW else f"will be trained again: {reason}"
    if (reason := state.evaluation_reason(run)) in (None, NEW):
        return None if state.shown(run) == state.wanted(run) else "will be put back in place"
    if has_weights(state, run) or state.plan.study.is_served(run):
        return f"will be evaluated again: {reason}"
    return f"kept no weights, and {reason}; delete a run's folder to train it again"


def _of_damage(state: State) -> Iterator[str]:
    for step in state.plan.steps():
        if state.step_reason(step.name) and (damaged := state.damaged(step)):
            yield f"{first_few(list(map(str, damaged)))}: cut short or changed, and so made again"


def _of_weights(state: State) -> Iterator[str]:
    study = state.plan.study
    if mistake := keep_weights_mistake(study):
        yield f"execution.keep_weights {mistake}, so no weights are deleted; `none` keeps none"
    doomed = [
        str(run)
        for run in sorted(unkept(study))
        if state.training_reason(run) or has_weights(state, run)
    ]
    if doomed:
        yield (
            f"execution.keep_weights: the weights of {runs(len(doomed))} will be deleted once "
            f"tested: {first_few(doomed)}"
        )
