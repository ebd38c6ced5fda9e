"""The text of `tabenc plan`."""

from typing import Any

from tabenc.pipeline.jobs.weights import unkept
from tabenc.pipeline.plan import Plan
from tabenc.pipeline.state import State
from tabenc.pipeline.workflow.costs import cost as cost_of
from tabenc.pipeline.workflow.notices import notices

ROW = "{:<{width}}  {:>5}  {:>8}  {:>11}  {:>10}  {:>8}"


def describe(plan: Plan) -> str:
    state, study, dropped = State(plan), plan.study, unkept(plan.study)
    rows: list[tuple[Any, ...]] = []
    notes = []
    for name in study.experiments:
        costs = {run: cost_of(state, name, run.variant) for run in study.runs(name)}
        training = [costs[run].train_seconds for run in costs if state.training_reason(run)]
        testing = [costs[run].evaluate_seconds for run in costs if state.evaluation_reason(run)]
        kept = [cost.weights_mb for run, cost in costs.items() if run not in dropped]
        disk = (sum(kept) + sum(cost.predictions_mb for cost in costs.values())) / 1000
        hours = (sum(training) + sum(testing)) / 3600
        rows.append((name, len(costs), len(training), len(testing), hours, disk))
        notes += [
            f"{name}{variant and f' ({variant})'}: {cost.train_seconds / 60:,.1f} minutes a run, "
            f"from {cost.rests_on}. A run in progress needs up to "
            f"{cost.checkpoints_mb / 1000:,.2f} GB for checkpoints."
            for variant, cost in {run.variant: cost for run, cost in costs.items()}.items()
        ]
    rows.append(("total", *(sum(row[column] for row in rows) for column in range(1, 6))))

    width = max(len("experiment"), *map(len, study.experiments))
    hours_of = "CPU hours" if study.device == "cpu" else "GPU hours"
    table: list[tuple[Any, ...]] = [
        ("experiment", "runs", "to train", "to evaluate", hours_of, "disk GB")
    ]
    table += [(*row[:4], f"{row[4]:,.2f}", f"{row[5]:,.2f}") for row in rows]
    lines = [ROW.format(*row, width=width) for row in table]
    total = len(study.runs())
    weights = f"The weights of {total - len(dropped)} of {total} runs are kept (keep_weights)."
    return "\n".join([*lines, "", f"These are estimates. {weights}", *notes, *notices(state)])
