"""The job that puts the result which the config asks for into each run's folder.

A run with other settings moves to the store, and comes back when the config asks for it again.
"""

import logging
import time
from itertools import chain, count
from pathlib import Path

from tabenc.config.experiment import RunId
from tabenc.core.files import digest, remove, write_json
from tabenc.pipeline import saved_config
from tabenc.pipeline.identity.tokenizer_config import pin_those_of_earlier_runs
from tabenc.pipeline.jobs.weights import dropping_key
from tabenc.pipeline.plan import RUN_RULES, Plan
from tabenc.pipeline.starts import config_key, remember_start
from tabenc.pipeline.state import State
from tabenc.pipeline.store import questions
from tabenc.pipeline.store.lock import taken_over
from tabenc.pipeline.store.predictions import Predictions
from tabenc.pipeline.store.runs import RunFolder

logger = logging.getLogger(__name__)


def select(plan: Plan) -> None:
    """Write the plan's `keys`, each run's once its folder is ready for its jobs."""
    state, wanted = State(plan), set(plan.keys)
    remember_start(plan)
    saved_config.save(plan)
    pin_those_of_earlier_runs(plan.study, plan.folder, plan.checksums, plan.tokenizer_configs)
    for experiment in plan.study.experiments:
        for test_set in plan.test_sets(experiment):
            questions.remember(test_set.examples, test_set.source)
    for run in plan.study.runs():
        keys = [key for rule in RUN_RULES if str((key := plan.key(rule, run)).path) in wanted]
        if keys:
            put_in_place(state, run)
        for key in keys:
            key.write()
    for key in [*(step.key for step in plan.steps()), dropping_key(plan), config_key(plan)]:
        if str(key.path) in wanted:
            key.write()


def put_in_place(state: State, run: RunId) -> None:
    """Make the run's folder hold whatever there is of the planned result, and no other."""
    own, result = state.own_folder(run), state.result(run)
    tested, deleted = not state.evaluation_reason(run), state.was_deleted(own)
    in_store = result.folder.path != own.path
    if deleted or in_store or state.other_run(run):
        _set_aside(own, state.plan.folder.stored(run), deleted)
    if in_store:
        own.path.parent.mkdir(parents=True, exist_ok=True)
        result.folder.path.rename(own.path)
    remove(own.storing)
    if result.record:
        with taken_over(own):
            own.publish()
            predictions = Predictions(own, result.record)
            predictions.secure()
            if tested:
                predictions.publish(state.test_sets(run.experiment))


def _set_aside(folder: RunFolder, store: Path, deleted: bool) -> None:
    """Move a folder into `store`, under its key, or remove it if it has nothing but key files.

    One that the user has `deleted` never comes back, and only waits there to be pruned.
    """
    with taken_over(folder):
        held = folder.contents()
        if not held and set(folder.path.iterdir()) <= {folder.records, folder.work}:
            remove(folder.path)
            return
        key = digest(held.get("basis"))
        names = chain([key], (f"{key}-{number}" for number in count(2)))
        place = next(store / name for name in names if not (store / name).exists())
        write_json(folder.storing, {"format": 1, "time": time.time(), "deleted": deleted})
        store.mkdir(parents=True, exist_ok=True)
        folder.path.rename(place)
        remove(RunFolder(place).lease)  # which went along
    logger.info("moved %s to %s", folder.path, place)
