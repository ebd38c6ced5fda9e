"""The job that tests a run. As in training, evaluation.json is a copy of a record under work/."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from tabenc.config.experiment import RunId
from tabenc.core.errors import TabencError
from tabenc.core.files import digest, remove, sha256, write_json
from tabenc.core.hub import WEIGHTS
from tabenc.data.examples import read_examples
from tabenc.pipeline import gpus
from tabenc.pipeline.plan import Plan
from tabenc.pipeline.state import EVALUATION, FORMAT, RUN, State, require, step_change, stored
from tabenc.pipeline.weights import require_weights, unkept
from tabenc.training.watch import WORK, Stopped, Watch, sole_writer

BRIEF_SECONDS = 300


def evaluate(plan: Plan, run: RunId) -> None:
    folder = plan.folder.run(run)
    require(State(plan).training(run), run)  # before asking a job that is training to hand over
    with sole_writer(folder, digest(plan.run(run))) as watch:
        write_json(folder / EVALUATION, _catch_up(plan, run, watch, watch.check))
        if run in unkept(plan):
            remove(folder / "model")


def evaluate_ahead(plan: Plan, run: RunId) -> None:
    """In the job that trained a brief run: importing torch again would cost more than decoding.

    Whatever goes wrong here is met again, and reported, by the job that evaluates the run.
    """
    folder = plan.folder.run(run)
    if stored(folder / RUN)["seconds"]["total"] < BRIEF_SECONDS:
        with suppress(Exception), sole_writer(folder, digest(plan.run(run))) as watch:
            _catch_up(plan, run, watch, while_waiting=_give_up)


def _give_up() -> None:
    raise Stopped("another run has taken this one's place on the GPU")


def _catch_up(
    plan: Plan, run: RunId, watch: Watch, while_waiting: Callable[[], None]
) -> dict[str, Any]:
    """Decode the test sets that have no current predictions, and return the record of all."""
    state = State(plan)
    require(state.training(run), run)
    record = stored(plan.folder.run(run) / WORK / EVALUATION) or {"format": FORMAT, "test_sets": {}}
    if wanted := list(state.test_sets(run, record)):
        require_weights(plan, run)
        with gpus.claim(
            plan.study.device, plan.study.execution.runs_per_gpu, while_waiting
        ) as name:
            _decode(plan, run, wanted, record, watch, name)
    return record


def _decode(
    plan: Plan, run: RunId, names: list[str], record: dict[str, Any], watch: Watch, device: str
) -> None:
    from tabenc.inference.evaluate import evaluate
    from tabenc.models import store
    from tabenc.models.device import hardware, open_device

    folder, basis = plan.folder.run(run), plan.evaluation(run.experiment)
    model = store.load(folder / "model").to(open_device(device))
    model.run_as(plan.study.execution)
    weights = sha256(folder / "model" / WEIGHTS)
    if weights != stored(folder / RUN)["weights_sha256"]:
        raise TabencError(f"{folder / 'model'} is not what {run} saved; restore it")
    for name in names:
        require(step_change(plan, "generate", run.experiment, f"test/{name}"), name)
        examples, began = plan.folder.test_set(run.experiment, name), time.monotonic()
        done = {"basis": basis, "weights_sha256": weights, "examples_sha256": sha256(examples)}
        record["test_sets"].pop(name, None)  # its predictions are about to be replaced
        write_json(folder / WORK / EVALUATION, record)
        out, beams = plan.folder.predictions(run, name), plan.study.settings(run).decoding.beams
        evaluate(model, read_examples(examples), out, beams, watch.check)
        seconds = round(time.monotonic() - began, 2)
        record["test_sets"][name] = done | {"seconds": seconds, "hardware": hardware(model.device)}
        write_json(folder / WORK / EVALUATION, record)
