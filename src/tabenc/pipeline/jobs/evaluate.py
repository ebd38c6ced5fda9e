"""The job that tests a run. Unless it is forced, it decodes only what has no predictions yet."""

import time
from collections.abc import Callable
from contextlib import suppress

from tabenc.config.experiment import RunId
from tabenc.core.errors import TabencError
from tabenc.core.files import remove
from tabenc.data.examples import read_examples
from tabenc.pipeline.history import require_still_wanted
from tabenc.pipeline.jobs import gpus, served
from tabenc.pipeline.jobs.select import put_in_place
from tabenc.pipeline.jobs.weights import drop_weights_of, unkept
from tabenc.pipeline.plan import Plan
from tabenc.pipeline.state import State
from tabenc.pipeline.storage.damage import require_model
from tabenc.pipeline.storage.lock import sole_writer
from tabenc.pipeline.storage.predictions import TestSet
from tabenc.training.watch import Stopped, Watch

BRIEF_SECONDS = 300


def evaluate(plan: Plan, run: RunId) -> None:
    state = State(plan)
    _require_trained(state, run)  # before asking a job that is training to hand over
    with sole_writer(folder := state.folder(run)) as watch:
        _require_trained(state := state.reread(), run)
        state = put_in_place(state, run)
        _decode_what_is_missing(state, run, watch, watch.check)
        state.predictions(run).show(folder, state.test_sets(run.experiment))
        if run in unkept(plan.study):
            drop_weights_of(state, run)


def evaluate_ahead(plan: Plan, run: RunId) -> None:
    """Decode a brief run in the job that trained it, which has imported torch already.

    Whatever goes wrong here is met again, and reported, by the job that evaluates the run.
    """
    state = State(plan)
    with suppress(Exception):
        if state.trained(run)["seconds"]["total"] < BRIEF_SECONDS and not plan.study.is_served(run):
            _require_trained(state, run)
            with sole_writer(state.folder(run)) as watch:
                _decode_what_is_missing(state.reread(), run, watch, while_waiting=_give_up)


def _give_up() -> None:
    raise Stopped("another run has taken this one's place on the GPU")


def _require_trained(state: State, run: RunId) -> None:
    require_still_wanted(state.plan, "evaluate", run)
    if not state.trained(run):
        raise TabencError(f"{run} is out of date; start the workflow again")


def _decode_what_is_missing(
    state: State, run: RunId, watch: Watch, while_waiting: Callable[[], None]
) -> None:
    plan, predictions = state.plan, state.predictions(run)
    test_sets, forced = state.test_sets(run.experiment), plan.forced.has("evaluate", run)
    missing = {
        name
        for name, found in predictions.find(test_sets).items()
        if not found or (forced and found[0].get("planned") != plan.time)
    }
    due = [one for one in test_sets if one.name in missing]
    if due and plan.study.is_served(run):
        served.ask(state, run, due, watch)
    elif due:
        require_model(state.folder(run), predictions.result, state.trained(run))
        study = plan.study
        with gpus.claim(study.device, study.execution.runs_per_gpu, while_waiting) as device:
            _decode(state, run, due, watch, device)


def _decode(
    state: State, run: RunId, test_sets: list[TestSet], watch: Watch, device_name: str
) -> None:
    from tabenc.inference.evaluate import evaluate
    from tabenc.models import model_io
    from tabenc.models.device import (
        hardware,
        inherit_precision,
        open_device,
        resolve_precision,
        use_deterministic_kernels,
    )

    plan, record, predictions = state.plan, state.trained(run), state.predictions(run)
    execution, settings = plan.study.execution, plan.study.settings(run)
    use_deterministic_kernels(execution.deterministic)
    device, precision = open_device(device_name), execution.precision
    if precision == "auto" and "precision" in record:
        precision = inherit_precision(device, record["precision"])
    precision = resolve_precision(device, precision)
    # Such a model holds no copy of its backbone, which is where the config now says.
    needs_backbone = settings.model.lora or settings.zero_shot
    backbone = {"backbone": settings.model.backbone} if needs_backbone else {}
    model = model_io.load(predictions.result.model, **backbone).to(device)
    model.run_as(execution.model_copy(update={"precision": precision}))
    scratch = state.folder(run).work / "predictions"
    for test_set in test_sets:
        generating = plan.step("generate", run.experiment, f"test/{test_set.name}")
        generating.require_current()
        out, began = scratch / f"{test_set.name}.jsonl", time.monotonic()
        examples = read_examples(*generating.outputs)
        evaluate(model, examples, out, settings.decoding.beams, watch.check)
        entry = test_set.entry(record["weights_sha256"], plan.time, time.monotonic() - began)
        predictions.keep(entry | {"hardware": hardware(device), "precision": precision}, out)
        remove(scratch)
        watch.advanced = True
