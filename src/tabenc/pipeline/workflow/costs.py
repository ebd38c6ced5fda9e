"""A run's estimated time, memory and disk: for `tabenc plan`, and for what a job asks of Slurm."""

import math
from dataclasses import dataclass
from functools import cache
from statistics import mean

from tabenc.config.experiment import Experiment
from tabenc.config.sources import Synthetic
from tabenc.core.hub import WEIGHTS, cached
from tabenc.pipeline.plan import Plan
from tabenc.pipeline.state import State

BART_BASE = 140_000_000  # parameters; assumed of a backbone that has not been downloaded
# Seconds for a step: a fixed part, and a part for each parameter and input token. The CPU's are
# rounded from the quick and real presets on one core. The GPU's are assumed, and not measured.
GPU_STEP = (2e-2, 3e-14)
CPU_STEP = (6e-2, 6e-11)
DECODING = 3  # an example that is decoded costs about as much as this many that are learnt
START_MINUTES = 10  # to import, load, compile and save


@dataclass(frozen=True)
class Cost:
    """Of one run."""

    on_gpu: bool
    threads: int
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


@cache
def cost(state: State, name: str, variant: str) -> Cost:
    """Of a run: from like runs that have finished if there are any, or else from its size."""
    plan = state.plan
    study, experiment = plan.study, plan.study.experiments[name].at(variant)
    recipe, on_gpu, threads = experiment.recipe, study.device != "cpu", study.execution.threads
    parameters, tokens = _parameters(experiment), _tokens(plan, name)
    counts = {split: _count(plan, name, split) for split in experiment.data.splits}
    tested = sum(count for split, count in counts.items() if split.startswith("test/"))

    fixed, each = GPU_STEP if on_gpu else (CPU_STEP[0], CPU_STEP[1] / threads)
    example = fixed / recipe.batch_size + each * parameters * tokens
    validated = counts["validation"] * -(-recipe.steps // recipe.validate_every)
    seconds = example * (recipe.steps * recipe.batch_size + DECODING * validated)
    rests_on = (
        f"all {recipe.steps:,} steps, {parameters / 1e6:,.1f}M parameters, about {tokens} tokens "
        f"an example, and an assumed {example * recipe.batch_size * 1e3:,.0f} ms a step"
    )
    like = (run for run in study.runs(name) if run.variant == variant)
    current = (state.result(run).record for run in like if not state.training_reason(run))
    if finished := [record for record in current if record["status"] == "finished"]:
        seconds = mean(record["seconds"]["total"] for record in finished)
        example = seconds / mean(record["steps"] for record in finished) / recipe.batch_size
        parameters = finished[0]["parameters"]
        rests_on = f"the mean of {len(finished)} finished runs on {finished[0]['hardware']['name']}"

    weights_mb = 4 * parameters / 1e6
    # The host holds the best weights and a checkpoint; on a CPU, gradients and activations too.
    pass_tokens = min(study.execution.batch_tokens, recipe.batch_size * experiment.model.max_tokens)
    activations_mb = 0 if on_gpu else pass_tokens * parameters / 1e8
    examples_mb = counts.get("train", 0) * tokens * 50 / 1e6
    memory = (6000 if on_gpu else 1500) + 10 * weights_mb + activations_mb + examples_mb
    evaluating = example * DECODING * tested
    return Cost(
        on_gpu, threads, seconds, evaluating, round(memory), weights_mb, tested / 1e4, rests_on
    )


def growth(attempt: int) -> float:
    """The factor on a job's memory and time: a half more on each retry, up to three."""
    return min(3.0, 1.5 ** min(attempt - 1, 3))


def minutes(seconds: float, attempt: int) -> int:
    """The time limit of a job: twice its estimate, and time to start."""
    return math.ceil((START_MINUTES + 2 * seconds / 60) * growth(attempt))


def _parameters(experiment: Experiment) -> int:
    if size := experiment.model.scratch:
        feed_forward = 2 * size.width * (size.feed_forward or 4 * size.width)
        layers = size.encoder_layers + size.decoder_layers
        attention = 4 * size.width**2 * (layers + size.decoder_layers)
        return layers * feed_forward + attention + 4000 * size.width
    path = cached(experiment.model.backbone, WEIGHTS)
    return path.stat().st_size // 4 if path else BART_BASE


def _surveys(plan: Plan, name: str, split: str) -> list[dict[str, int]]:
    """What the check found in that split under each level of T, if it has run."""
    return list(plan.step("check", name).record().get("splits", {}).get(split, {}).values())


def _tokens(plan: Plan, name: str) -> int:
    experiment = plan.study.experiments[name]
    if surveys := _surveys(plan, name, "train"):
        return round(mean(survey["mean_tokens"] for survey in surveys))
    if isinstance(source := experiment.data.train, Synthetic):
        return round(20 + 2.4 * (mean(source.rows or [7]) + 1) * mean(source.columns or [7]))
    return experiment.model.max_tokens // 2


def _count(plan: Plan, name: str, split: str) -> int:
    """The examples in a split. Before its file has been read, about as many as WikiSQL has."""
    if surveys := _surveys(plan, name, split):
        return surveys[0]["n"]
    return plan.study.experiments[name].data.splits[split].n or (
        60_000 if split == "train" else 15_000
    )
