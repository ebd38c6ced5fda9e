"""`tabenc accept`: declare that an edit of the code changes no result."""

from collections import Counter
from datetime import UTC, datetime
from functools import partial

from tabenc.config.experiment import RunId
from tabenc.core.files import write_json
from tabenc.pipeline.identity.basis import edited_files, first_few
from tabenc.pipeline.plan import Plan
from tabenc.pipeline.starts import LastEdit
from tabenc.pipeline.state import State
from tabenc.pipeline.store.lock import is_being_written
from tabenc.pipeline.store.predictions import Predictions
from tabenc.pipeline.store.records import Record
from tabenc.pipeline.store.runs import RUN, made_from

ACCEPTED = "accepted as current"
OUTDATED_BEFORE = (
    "not accepted, since an earlier edit had outdated them. If that changed no result either, "
    "undo the later edit, accept, make it again and accept again"
)


def accept(plan: Plan, reason: str) -> Counter[str]:
    """Accept each run that only an edit has outdated, and count what became of those outdated.

    A run whose settings or data have changed is not accepted: it would carry a false label. Nor
    is one that was out of date before this edit.
    """
    note = {"time": datetime.now(UTC).isoformat(timespec="seconds"), "reason": reason}
    state, edit = State(plan), LastEdit(plan)
    outcomes = (_accept(state, edit, run, note) for run in plan.study.runs())
    return Counter(outcome for outcome in outcomes if outcome)


def _accept(state: State, edit: LastEdit, run: RunId, note: dict[str, str]) -> str | None:
    plan, result, own = state.plan, state.result(run), state.own_folder(run)
    basis, decoding = plan.training(run), plan.decoding(run.experiment)
    folder = result.folder if result.record else state.before_the_edit(run)
    if folder is None:
        return f"not accepted, since {state.training_reason(run)}" if state.other_run(run) else None
    record = folder.contents()
    edited = set() if result.record else set(edited_files(record["basis"], basis))
    if edited and made_from(own.begun(), basis):
        return (
            "not accepted, since training has begun with the present code. If the edit of "
            f"{first_few(sorted(edited))} changes no result, delete a run's folder and accept again"
        )
    if edited and not edit.came_after(lambda then: made_from(record, then.training(run))):
        return OUTDATED_BEFORE
    predictions = Predictions(folder, record)
    outdated = [
        (entry, file)
        for entry, file in predictions.shown()
        if entry["basis"]["settings"] == decoding["settings"]
        and not _is_current(predictions, entry, run.experiment, plan)
    ]
    acceptable = [
        (entry, file)
        for entry, file in outdated
        if edit.came_after(partial(_is_current, predictions, entry, run.experiment))
    ]
    for entry, _ in acceptable:
        edited.update(edited_files(entry["basis"], decoding))
    if not edited:
        return OUTDATED_BEFORE if outdated else None
    if is_being_written(folder):
        return "not accepted, since a job is running; stop it, or accept again when it ends"

    predictions.secure()
    for entry, file in acceptable:
        predictions.keep(entry | {"basis": decoding}, file)
    record["accepted"].append(note | {"edited": sorted(edited), "code": record["basis"]["code"]})
    record["basis"] = basis
    if folder.record():
        folder.save(record)
    else:
        write_json(folder.checkpoints / RUN, record)
    return f"{ACCEPTED}, despite the edit of {first_few(sorted(edited))}"


def _is_current(predictions: Predictions, entry: Record, experiment: str, plan: Plan) -> bool:
    """Whether the entry's predictions were decoded as the plan asks, or were accepted for it."""
    decoding = plan.decoding(experiment)
    return entry["basis"] == decoding or predictions.original(entry | {"basis": decoding}).exists()
