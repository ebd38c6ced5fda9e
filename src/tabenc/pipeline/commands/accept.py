"""`tabenc accept`: declare that an edit of the code changes no result."""

from collections import Counter
from datetime import UTC, datetime
from functools import partial

from tabenc.config.experiment import RunId
from tabenc.pipeline.history import LastEdit
from tabenc.pipeline.identity.basis import edited_files, first_few, made_from
from tabenc.pipeline.jobs.select import migrated, put_in_place
from tabenc.pipeline.plan import Plan
from tabenc.pipeline.state import Found, State
from tabenc.pipeline.storage.lock import is_being_written, taken_over
from tabenc.pipeline.storage.predictions import Predictions
from tabenc.pipeline.storage.records import Record

ACCEPTED = "accepted as current"
OUTDATED_BEFORE = (
    "not accepted, since an earlier edit had outdated them. If that changed no result either, "
    "undo the later edit, accept, make it again and accept again"
)


def accept(plan: Plan, reason: str) -> Counter[str]:
    """Accept each run that only an edit has outdated, and count what became of those outdated.

    A run whose settings or examples have changed is not accepted: it would carry a false label.
    Nor is one that was out of date before this edit.
    """
    note = {"time": datetime.now(UTC).isoformat(timespec="seconds"), "reason": reason}
    state, edit = State(plan), LastEdit(plan)
    outcomes = (_accept(state.reread(), edit, run, note) for run in plan.study.runs())
    return Counter(outcome for outcome in outcomes if outcome)


def _accept(state: State, edit: LastEdit, run: RunId, note: Record) -> str | None:
    plan, folder, trained = state.plan, state.folder(run), bool(state.trained(run))
    basis, decoding = plan.training(run), plan.decoding(run.experiment)
    found = state.wanted(run) if trained else state.before_the_edit(run)
    if not found:
        return f"not accepted, since {state.training_reason(run)}" if state.replaced(run) else None
    record = found.record
    edited = set() if trained else set(edited_files(record["basis"], basis))
    if edited and state.wanted(run):
        return (
            "not accepted, since training has begun with the present code. If the edit of "
            f"{first_few(sorted(edited))} changes no result, delete the work/ in a run's folder "
            "and accept again"
        )
    if edited and not _was_current(state, edit, run, found):
        return OUTDATED_BEFORE
    predictions = Predictions(found.result, record)
    is_current = partial(_is_current, predictions, run.experiment)
    outdated = [
        entry
        for entry in predictions.last_asked_for().values()
        if entry["basis"]["settings"] == decoding["settings"] and not is_current(entry, plan)
    ]
    acceptable = [entry for entry in outdated if edit.came_after(partial(is_current, entry))]
    for entry in acceptable:
        edited.update(edited_files(entry["basis"], decoding))
    if not edited:
        return OUTDATED_BEFORE if outdated else None
    if is_being_written(folder):
        return "not accepted, since a job is running; stop it, or accept again when it ends"

    with taken_over(folder):
        results = migrated(state, run).results(run)
        result = next(one.result for one in results if one.result.key == found.result.key)
        predictions = Predictions(result, record)
        for entry, file in predictions.whole():
            if any(_are_alike(entry, one) and entry["basis"] == one["basis"] for one in acceptable):
                predictions.keep(entry | {"basis": decoding}, file)
        note = note | {"edited": sorted(edited), "code": record["basis"]["code"]}
        result.rewrite(record | {"basis": basis, "accepted": [*record["accepted"], note]})
        put_in_place(state.reread(), run)
    return f"{ACCEPTED}, despite the edit of {first_few(sorted(edited))}"


def _was_current(state: State, edit: LastEdit, run: RunId, found: Found) -> bool:
    """Whether the result was current just before the edit.

    If no start from before it is on record, that can only be the last result to have been shown.
    """
    shown_last = found.result.shown or found.result.key == state.folder(run).pointer().get("before")
    if not (edit.is_on_record or shown_last):
        return False
    return edit.came_after(lambda then: made_from(found.record, then.training(run)))


def _is_current(predictions: Predictions, experiment: str, entry: Record, plan: Plan) -> bool:
    """Whether the entry's examples were decoded as the plan asks, or were accepted for it."""
    decoding = plan.decoding(experiment)
    return any(
        _are_alike(one, entry) and one["basis"] == decoding for one, _ in predictions.whole()
    )


def _are_alike(one: Record, other: Record) -> bool:
    """Whether two entries are of the same weights and examples."""
    return all(one[part] == other[part] for part in ("weights_sha256", "examples_sha256"))
