"""`tabenc accept`: declare that an edit of the code changes no result."""

from collections import Counter
from datetime import UTC, datetime

from tabenc.config.experiment import RunId
from tabenc.core.files import write_json
from tabenc.pipeline.identity.basis import edited_files, first_few
from tabenc.pipeline.plan import Plan
from tabenc.pipeline.state import State
from tabenc.pipeline.store.lock import is_being_written
from tabenc.pipeline.store.predictions import Predictions
from tabenc.pipeline.store.runs import RUN, RunFolder, made_from

ACCEPTED = "accepted as current"


def accept(plan: Plan, reason: str) -> Counter[str]:
    """Accept each run that only an edit has outdated, and count what became of those outdated.

    A run whose settings or data have changed is not accepted: it would carry a false label.
    """
    note = {"time": datetime.now(UTC).isoformat(timespec="seconds"), "reason": reason}
    state = State(plan)
    outcomes = (_accept(state, run, note) for run in plan.study.runs())
    return Counter(outcome for outcome in outcomes if outcome)


def acceptable(state: State, run: RunId) -> RunFolder | None:
    """The folder of the result with the run's settings that `accept` would keep, if there is one.

    A finished run that is current comes first, and one that has only begun with this code last.
    Between them come those with the fewest edits, the finished and the latest first.
    """
    basis = state.plan.training(run)

    def rank(folder: RunFolder) -> tuple[object, ...]:
        held, finished = folder.contents(), bool(folder.record())
        if made_from(held, basis):
            return (1 if finished else -1,)
        return 0, -len(edited_files(held["basis"], basis)), finished, held["planned"]

    folders = (folder for folder in state.folders(run) if folder.contents())
    alike = (one for one in folders if one.contents()["basis"]["settings"] == basis["settings"])
    return max(alike, key=rank, default=None)


def _accept(state: State, run: RunId, note: dict[str, str]) -> str | None:
    plan, folder = state.plan, acceptable(state, run)
    if folder is None:
        return f"not accepted, since {state.training_reason(run)}" if state.other_run(run) else None
    record, basis, decoding = folder.contents(), plan.training(run), plan.decoding(run.experiment)
    edited = set() if made_from(record, basis) else set(edited_files(record["basis"], basis))
    predictions = Predictions(folder, record)
    alike = [
        pair for pair in predictions.kept() if pair[0]["basis"]["settings"] == decoding["settings"]
    ]
    current = {entry["examples_sha256"] for entry, _ in alike if entry["basis"] == decoding}
    alike.sort(key=lambda pair: pair[0].get("planned", 0))  # the latest is kept last, and stays
    outdated = [(entry, file) for entry, file in alike if entry["examples_sha256"] not in current]
    edited.update(name for entry, _ in outdated for name in edited_files(entry["basis"], decoding))
    if not edited:
        return None
    if is_being_written(folder):
        return "not accepted, since a job is running; stop it, or accept again when it ends"

    for entry, file in outdated:
        predictions.keep(entry | {"basis": decoding}, file)
    record["accepted"].append(note | {"edited": sorted(edited), "code": record["basis"]["code"]})
    record["basis"] = basis
    if folder.record():
        folder.save(record)
    else:
        write_json(folder.checkpoints / RUN, record)
    return f"{ACCEPTED}, despite the edit of {first_few(sorted(edited))}"
