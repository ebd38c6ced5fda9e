"""The text of `tabenc plan`."""

import math
import os
from functools import cache
from pathlib import Path
from statistics import mean
from typing import Any

from tabenc.config.experiment import RunId
from tabenc.config.load import read_yaml
from tabenc.core.errors import TabencError
from tabenc.inference.requests import Replies
from tabenc.pipeline import served
from tabenc.pipeline.estimates.costs import cost
from tabenc.pipeline.estimates.pace import WITH_BF16, WITHOUT_BF16, Pace, pace_of
from tabenc.pipeline.jobs.weights import unkept
from tabenc.pipeline.plan import Plan
from tabenc.pipeline.start.notices import notices, runs
from tabenc.pipeline.state import State

ROW = "{:<{width}}  {:>5}  {:>8}  {:>11}  {:>10}  {:>8}"
PROFILE = Path("slurm/config.yaml")


def describe(plan: Plan, jobs: int | None = None) -> str:
    """`jobs` is how many runs train at one time."""
    state, study, dropped = State(plan), plan.study, unkept(plan.study)
    rows: list[tuple[Any, ...]] = []
    for name in study.experiments:
        own = study.runs(name)
        weights = sum(cost(state, run).weights_mb for run in own if run not in dropped)
        disk = (weights + sum(cost(state, run).predictions_mb for run in own)) / 1000
        due = (
            sum(bool(why(run)) for run in own)
            for why in (state.training_reason, state.evaluation_reason)
        )
        rows.append((name, len(own), *due, _hours(state, own), disk))
    to_train = [run for run in study.runs() if state.training_reason(run)]
    largest = sorted((cost(state, run).checkpoints_mb for run in to_train), reverse=True)
    running = largest[: jobs or _usual_jobs(plan)]
    totals = [sum(row[column] for row in rows) for column in range(1, 6)]
    rows.append(("checkpoints", "", "", "", 0, sum(running) / 1000))
    rows.append(("total", *totals[:4], totals[4] + sum(running) / 1000))

    width = max(len("checkpoints"), *map(len, study.experiments))
    hours_of = "CPU hours" if study.device == "cpu" else "GPU hours"
    table: list[tuple[Any, ...]] = [
        ("experiment", "runs", "to train", "to evaluate", hours_of, "disk GB")
    ]
    table += [
        (*row[:4], "" if row[1] == "" else f"{row[4]:,.2f}", f"{row[5]:,.2f}") for row in rows
    ]
    total = len(study.runs())
    notes = [
        f"These are estimates. The weights of {total - len(dropped)} of {total} runs are kept "
        "(keep_weights).",
        f"The checkpoints are those of {runs(len(running))} at one time (--jobs).",
        *_of_experiments(state),
    ]
    if pace_of(plan) == WITH_BF16 and len(to_train) == total and totals[3]:
        notes.append(
            f"A GPU with no bf16, such as a V100, would need about "
            f"{_hours(state, study.runs(), WITHOUT_BF16):,.1f} hours. After `tabenc selftest` on "
            "your card, its own times are used."
        )
    return "\n".join(
        [*(ROW.format(*row, width=width) for row in table), "", *notes, *notices(state)]
    )


def _hours(state: State, runs: list[RunId], pace: Pace | None = None) -> float:
    """Of the training and the testing that are still to do."""
    seconds = sum(
        cost(state, run, pace).train_seconds * bool(state.training_reason(run))
        + cost(state, run, pace).evaluate_seconds * bool(state.evaluation_reason(run))
        for run in runs
        if not state.plan.study.is_served(run)
    )
    return seconds / 3600


def _usual_jobs(plan: Plan) -> int:
    """As many as this machine's cores allow, or for GPUs, as the Slurm profile does."""
    execution = plan.study.execution
    if plan.study.device == "cpu":
        return max(1, (os.cpu_count() or 1) // execution.threads)
    jobs = read_yaml(PROFILE).get("jobs", execution.runs_per_gpu) if PROFILE.is_file() else 1
    return jobs if isinstance(jobs, int) else len(plan.study.runs())  # as in `unlimited`


def _requests(state: State, name: str) -> str:
    """The sentences that say how much an experiment has yet to ask of its server."""
    study, stored = state.plan.study, cache(Replies)
    count, read, written = 0, 0, 0.0
    try:
        sets = [
            state.data.examples(name, f"test/{one}") for one in study.experiments[name].data.test
        ]
        for run in filter(state.evaluation_reason, study.runs(name)):
            requests = served.requests_of(state, run)
            replies = stored(state.plan.folder.replies(requests.server.url))
            due = served.unanswered(requests, replies, (one for own in sets for one in own))
            count += len(due)
            read += sum(map(served.estimated_tokens, due.values()))
            options = requests.settings.request_options
            limit = options.get("max_completion_tokens") or options.get("max_tokens") or math.inf
            written += len(due) * limit if due else 0
    except TabencError as error:
        return (
            f"its requests cannot be counted yet: {error}. `snakemake --until ready` prepares the "
            "examples, and asks the server nothing."
        )
    return f"{count:,} requests are still to be sent, with about {read:,} tokens. " + (
        f"Their replies may have up to {written:,.0f}." if written < math.inf else ""
    )


def _of_experiments(state: State) -> list[str]:
    notes = []
    for name, experiment in state.plan.study.experiments.items():
        if experiment.model.server:
            notes.append(f"{name}: {_requests(state, name)}")
            continue
        for variant in experiment.variants:
            like = (run for run in state.plan.study.runs(name) if run.variant == variant)
            if costs := [cost(state, run) for run in like]:
                minutes = [one.train_seconds / 60 for one in costs]
                notes.append(
                    f"{name}{variant and f' ({variant})'}: {mean(minutes):,.1f} minutes a run "
                    f"({min(minutes):,.1f} to {max(minutes):,.1f}), from {costs[0].rests_on}."
                )
    return notes
