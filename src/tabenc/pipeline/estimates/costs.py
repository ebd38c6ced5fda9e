"""A run's estimated time, memory and disk: for `tabenc plan`, and for what a job asks of Slurm."""

import math
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from statistics import mean

from tabenc.config.experiment import RunId
from tabenc.config.sources import File, Synthetic
from tabenc.core.errors import TabencError
from tabenc.data.examples import metadata_columns
from tabenc.encoding.grid import Encoding
from tabenc.pipeline.estimates.pace import Pace, pace_of
from tabenc.pipeline.estimates.sizes import size_of
from tabenc.pipeline.plan import Plan
from tabenc.pipeline.state import State
from tabenc.pipeline.storage.records import Record

# On a GPU: padded tokens for each real one, and passes for a batch of real tables.
PADDING, PASSES = 1.3, 5
A_CELL = {"T0": 1.4, "T2": 2.6, "THTML": 7, "TJSON": 8}  # tokens, until the check has counted them
# An example that is answered costs about as much as this many that are learnt.
ANSWERING = {"generate": 3, "select": 0.4}
TOKEN_MB = 1.4  # that a CPU holds for each token of bart-base's training pass
REPLY_SECONDS = 5  # that a server is assumed to take
LONGEST_GUESS = 2048  # tokens of an input, however many max_tokens allows
START_MINUTES = 10  # to import, load, compile and save


@dataclass(frozen=True)
class Cost:
    """Of one run."""

    train_seconds: float
    evaluate_seconds: float
    memory_mb: int
    weights_mb: float
    predictions_mb: float
    rests_on: str

    @property
    def checkpoints_mb(self) -> float:
        """The disk for two checkpoints and a third being written, each four times the weights."""
        return 3 * 4 * self.weights_mb


def cost(state: State, run: RunId, pace: Pace | None = None) -> Cost:
    """Of a run: from its size and the device's pace, corrected by like runs that have finished."""
    encoding = Encoding.parse(run.encoding)
    pace = pace or _pace(state)
    return _cost(state, run.experiment, run.variant, encoding.T, encoding.biased, pace)


@cache
def _pace(state: State) -> Pace:
    return pace_of(state.plan)


@cache
def _step_seconds(
    state: State, name: str, variant: str, markers: str, biased: bool, pace: Pace
) -> float:
    study = state.plan.study
    experiment, on_gpu = study.experiments[name].at(variant), study.device != "cpu"
    size, batch = size_of(experiment), experiment.recipe.batch_size
    tokens = _tokens(state.plan, name, markers) * (PADDING if on_gpu else 1)
    passes = min(PASSES, batch) if on_gpu and "train" in experiment.data.splits else 1
    return (
        passes * pace.seconds_per_pass
        + batch * tokens * pace.seconds_per_token * size.work
        + batch * tokens**2 * pace.seconds_per_biased_pair * size.heads * biased
    )


@cache
def _finished(state: State, name: str, variant: str) -> dict[RunId, Record]:
    like = (run for run in state.plan.study.runs(name) if run.variant == variant)
    current = {run: record for run in like if (record := state.trained(run))}
    return {run: record for run, record in current.items() if record["status"] == "finished"}


@cache
def _cost(state: State, name: str, variant: str, markers: str, biased: bool, pace: Pace) -> Cost:
    plan = state.plan
    study, experiment = plan.study, plan.study.experiments[name].at(variant)
    recipe, on_gpu = experiment.recipe, study.device != "cpu"
    size, tokens = size_of(experiment), _tokens(plan, name, markers)
    parameters, trained = size.parameters, size.trained
    counts = {split: _count(plan, name, split) for split in experiment.data.splits}
    tested = sum(count for split, count in counts.items() if split.startswith("test/"))

    if server := experiment.model.server:
        asking = len(study.runs(name)) * tested * REPLY_SECONDS / server.concurrency  # in turn
        return Cost(0, asking, 2000, 0, tested / 1e3, "")

    step = _step_seconds(state, name, variant, markers, biased, pace)
    answering = ANSWERING[experiment.model.answer]
    validated = counts.get("validation", 0) * max(1, -(-recipe.steps // recipe.validate_every))
    seconds = step * (recipe.steps + answering * validated / recipe.batch_size)
    rests_on = f"all {recipe.steps:,} steps, {parameters / 1e6:,.1f}M parameters and {pace.source}"
    if finished := _finished(state, name, variant):
        encodings = (Encoding.parse(run.encoding) for run in finished)
        theirs = mean(_step_seconds(state, name, variant, e.T, e.biased, pace) for e in encodings)
        records = list(finished.values())
        seconds = mean(record["seconds"]["total"] for record in records) * step / theirs
        validating = answering * validated / recipe.batch_size
        if work := mean(record["steps"] for record in records) or validating:
            step = seconds / work
        parameters = records[0]["parameters"]
        trained = records[0].get("trained_parameters") or parameters
        rests_on = f"{len(records)} finished runs on {records[0]['hardware']['name']}"

    weights_mb, frozen_mb = 4 * trained / 1e6, 4 * (parameters - trained) / 1e6
    # The host holds the best weights and a checkpoint; on a CPU, gradients and activations too.
    longest = min(experiment.model.max_tokens, LONGEST_GUESS)
    batch = recipe.batch_size if recipe.steps else 1
    pass_tokens = min(study.execution.batch_tokens, batch * max(longest, tokens))
    activations_mb = 0 if on_gpu else pass_tokens * size.work * TOKEN_MB
    examples_mb = counts.get("train", 0) * tokens * 50 / 1e6
    memory = (6000 if on_gpu else 1500) + 10 * weights_mb + 2 * frozen_mb
    memory += activations_mb + examples_mb
    evaluating = step / recipe.batch_size * answering * tested
    return Cost(seconds, evaluating, round(memory), weights_mb, tested / 1e4, rests_on)


def growth(attempt: int) -> float:
    """The factor on a job's memory and time: a half more on each retry, up to three."""
    return min(3.0, 1.5 ** min(attempt - 1, 3))


def minutes(seconds: float, attempt: int) -> int:
    """The time limit of a job: twice its estimate, and time to start."""
    return math.ceil((START_MINUTES + 2 * seconds / 60) * growth(attempt))


def _surveys(plan: Plan, name: str, split: str) -> dict[str, dict[str, int]]:
    """What the check found in that split under each level of T, if it has run."""
    return plan.step("check", name).record().get("splits", {}).get(split, {})


def _tokens(plan: Plan, name: str, markers: str) -> int:
    experiment = plan.study.experiments[name]
    test_set, source = next(iter(experiment.data.test.items()))
    split = f"test/{test_set}"
    if experiment.data.train and not experiment.trains_nothing:
        split, source = "train", experiment.data.train
    if survey := _surveys(plan, name, split).get(markers):
        return survey["mean_tokens"]
    if isinstance(source, Synthetic):
        cells = (mean(source.rows or [7]) + 1) * mean(source.columns or [7])
        return round(20 + A_CELL.get(markers, A_CELL["T2"]) * cells)
    return min(experiment.model.max_tokens, LONGEST_GUESS) // (4 if markers == "T0" else 3)


def _count(plan: Plan, name: str, split: str) -> int:
    """The examples in a split: as the check counted them, or else as the config implies."""
    if surveys := _surveys(plan, name, split):
        return next(iter(surveys.values()))["n"]
    source = plan.study.experiments[name].data.splits[split]
    questions = source.n or (60_000 if split == "train" else 15_000)  # about WikiSQL's
    if isinstance(source, Synthetic):
        return questions
    if isinstance(source, File) and not (source.n or source.lookups):
        with suppress(TabencError):  # the job that reads it will say what is wrong
            questions = _questions_in(source.file, plan.checksums[str(source.file)])
    return (source.lookups or questions) + (source.comparisons or 0)


@cache
def _questions_in(file: Path, checksum: str) -> int:
    return len(metadata_columns(file))
