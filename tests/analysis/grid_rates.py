"""The error rates on the real runs of results/reference/grid, with each seed taken alone.

    python tests/analysis/grid_rates.py

That reads its scores.csv, and allows for the luck of training alone, since all seeds answered the
same examples. With the folder of that study, scored again, it checks the intervals that a report
would give, which are also over examples.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from error_rates import exact, missed, ranked

import tabenc
from tabenc.analysis import contrasts, leader
from tabenc.analysis.comparisons import Comparisons
from tabenc.analysis.luck import Runs
from tabenc.encoding.grid import FACTORS, LEVELS

SCORES = Path(__file__).parents[2] / "results/reference/grid/scores.csv"
# The mean of two other seeds has an error too, with half the variance of one seed's.
ALLOWANCE = np.sqrt(1 + 1 / 2)


def widened(found):
    value = found["value"]
    return {end: value + ALLOWANCE * (found[end] - value) for end in ("low", "high")}


def of_seed(scores, seed, outcomes=None):
    """One seed's runs, compared. `scores` has the rows of one test set."""
    own = scores[scores["seed"] == seed].assign(label=scores["encoding"]).sort_values("label")
    runs = Runs(own, FACTORS)
    if outcomes is None:
        return exact(runs, own["accuracy"], shortcut=own["shortcut"].iloc[0])
    rows = np.flatnonzero(outcomes["seed"] == seed)
    rows = rows[np.argsort(outcomes["label"][rows])]
    return Comparisons(runs, [outcomes | {"correct": outcomes["correct"][rows]}])


def rates(scores, seed, outcomes=None):
    """What one seed says, set against all three seeds and against the other two; in percent."""
    compared = of_seed(scores, seed, outcomes)
    table = scores.pivot(index="encoding", columns="seed", values="accuracy")
    ranking, family = ranked(compared), contrasts.Family(compared.runs, LEVELS)
    first, second = np.triu_indices(len(table), 1)
    accuracies, pairs = ranking.sort_index(), compared.between(first, second)
    tests = family.tests(compared)
    found = {}
    for name, means, allowed in (
        ("all three", table.mean(axis=1).to_numpy(), dict),
        ("other two", table.drop(columns=seed).mean(axis=1).to_numpy(), widened),
    ):
        true_contrasts = family.tests(exact(compared.runs, means))["value"].to_numpy()
        found[f"accuracy, {name}"] = 100 * missed(allowed(accuracies), means)
        found[f"pair, {name}"] = 100 * missed(allowed(pairs), means[first] - means[second])
        found[f"contrast, {name}"] = 100 * missed(allowed(tests), true_contrasts)
    return found | {
        "width": (accuracies["high"] - accuracies["low"]).median(),
        "learnt": compared.leads()["learnt"].sum(),
        "leader": leader.leader(compared, ranking, margin=2)["sure"].sum(),
        "M1 found": (tests.set_index("contrast")["p_holm"]["M1 − M0"] <= 0.05).sum(),
    }


def main(folder=None):
    results = folder and tabenc.results(folder)
    rows = {
        (test_set, seed): rates(own, seed, results and results.verdicts("synthetic", test_set))
        for test_set, own in (results.scores if results else pd.read_csv(SCORES)).groupby(
            "test_set"
        )
        for seed in range(3)
    }
    table = pd.DataFrame(rows).T
    print(table.round(1).to_string())
    print(table.agg(["mean", "max"]).round(1).to_string())


if __name__ == "__main__":
    main(*sys.argv[1:])
