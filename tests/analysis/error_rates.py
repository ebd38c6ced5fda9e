"""How often each test rejects a true null, and each interval misses the truth, in simulations.

The rates in docs/statistics.md come from:

    python tests/analysis/error_rates.py 1000
"""

import sys
from functools import cache, partial

import numpy as np
import pandas as pd

from tabenc.analysis import contrasts
from tabenc.analysis.anova import anova
from tabenc.analysis.intervals import accuracy_of, difference_of, holm
from tabenc.config.analysis import parse_terms
from tabenc.config.design import choose
from tabenc.encoding.grid import FACTORS, LEVELS, grid

GRID = pd.DataFrame(encoding.levels for encoding in grid())
TWO_WAY = parse_terms("two_way", FACTORS)
TWO_LEVELS = GRID[GRID["T"].isin(["T0", "T2"]) & GRID["M"].isin(["M0", "M1"])]
HALF = TWO_LEVELS[TWO_LEVELS.isin(["T2", "M1", "TPE", "B1", "E1"]).sum(axis=1) % 2 == 0]


def misses(estimate, truth):
    return not estimate.low <= truth <= estimate.high


def errs(estimate):
    return {"test": estimate.p <= 0.05, "interval": misses(estimate, 0)}


def variance(noise, levels, terms):
    runs = levels.assign(accuracy=noise.normal(60, 2, len(levels)))
    p = anova(runs, "accuracy", parse_terms(terms, FACTORS), FACTORS)["p"].dropna().to_numpy()
    return {"test": np.mean(p <= 0.05), "family": (holm(p) <= 0.05).any()}


@cache
def within_budget(budget):
    return choose(GRID.to_dict("records"), TWO_WAY, budget, seed=0)


def family(noise, levels, seeds, budget=None):
    """Every contrast of one test set. Each seed makes all its runs better or worse."""
    values = noise.normal(60, 2, (len(levels), seeds)) + noise.normal(0, 2, seeds)
    runs = pd.DataFrame(values, pd.MultiIndex.from_frame(levels))
    if budget:
        runs, budget = runs.iloc[within_budget(budget)], contrasts.Budget(TWO_WAY, runs.index)
    rows = contrasts.contrasts(runs, LEVELS, budget)[0].dropna(subset="value")
    return {
        "test": (rows["p"] <= 0.05).mean(),
        "interval": ((rows["low"] > 0) | (rows["high"] < 0)).mean(),
        "family": (rows["p_holm"] <= 0.05).any(),
    }


def contrast(noise, pairs, seeds, shared=0.0, gaps=0.0):
    """Runs vary by 2 points. `shared` is how much a seed moves all of its pairs' differences."""
    table = noise.normal(0, 2 * np.sqrt(2), (pairs, seeds)) + noise.normal(0, shared, seeds)
    table[:, 1:][noise.random((pairs, seeds - 1)) < gaps] = np.nan
    return errs(contrasts.paired(table))


def over_seeds(noise, seeds, n=100_000):
    """By default the examples are so many that the seeds decide the interval."""
    return {"interval": misses(accuracy_of(noise.normal(60, 2, (seeds, 1)), [n]), 60)}


def over_both(noise, seeds, n):
    """Both the seeds and the examples are drawn anew. The runs find the same examples hard."""
    skill, difficulty = noise.normal(60, 2, (seeds, 1)), noise.uniform(0, 100, n)
    percent = 100 * (difficulty < skill).mean(axis=1, keepdims=True)
    return {"interval": misses(accuracy_of(percent, [n]), 60)}


def learn_or_fail(noise, seeds):
    """One seed in five stays at 15%, and the others reach 95%."""
    percent = np.where(noise.random(seeds) < 0.2, 15, 95) + noise.normal(0, 1, seeds)
    return {"interval": misses(accuracy_of(percent[:, None], [1000]), 79)}


def over_examples(noise, truth, sizes):
    percent = 100 * noise.binomial(sizes, truth / 100) / sizes
    return {"interval": misses(accuracy_of(percent[None], sizes), truth)}


def two_runs(noise, sizes, shares=(90, 5)):
    first, second = ([100 * noise.random(n) < share for n in sizes] for share in shares)
    return {"interval": misses(difference_of(first, second), shares[0] - shares[1])}


CASES = {
    "ANOVA, 120 encodings, two-way": partial(variance, levels=GRID, terms="two_way"),
    "ANOVA, 16 encodings, main effects": partial(variance, levels=HALF, terms="main"),
    "All contrasts, 120 encodings, 1 seed": partial(family, levels=GRID, seeds=1),
    "All contrasts, 120 encodings, 5 seeds": partial(family, levels=GRID, seeds=5),
    "All contrasts, a budget of 60": partial(family, levels=GRID, seeds=1, budget=60),
    "All contrasts, 16 encodings with no pairs": partial(family, levels=HALF, seeds=1),
    "Contrast, 3 pairs, 1 seed": partial(contrast, pairs=3, seeds=1),
    "Contrast, 1 pair, 3 seeds": partial(contrast, pairs=1, seeds=3),
    "Contrast, 60 pairs, 2 seeds": partial(contrast, pairs=60, seeds=2),
    "Contrast, 24 pairs, 3 seeds": partial(contrast, pairs=24, seeds=3),
    "Contrast, 24 pairs, 5 seeds, a fifth missing": partial(contrast, pairs=24, seeds=5, gaps=0.2),
    "Accuracy, 2 seeds": partial(over_seeds, seeds=2),
    "Accuracy, 5 seeds": partial(over_seeds, seeds=5),
    "Accuracy, 5 seeds, 200 examples": partial(over_both, seeds=5, n=200),
    "Accuracy of 60%, 200 examples": partial(over_examples, truth=60, sizes=[200]),
    "Accuracy of 2%, 3 sets of 100": partial(over_examples, truth=2, sizes=[100] * 3),
    "Gain between two runs, 3 sets of 100": partial(two_runs, sizes=[100] * 3),
    "Lead over a shortcut, 300 examples": partial(two_runs, sizes=[300], shares=(75, 70)),
}
# Where the rate is known not to be 5%.
LIMITS = {
    **{
        f"Contrast, 24 pairs, shared luck, {n} seeds": partial(
            contrast, pairs=24, seeds=n, shared=1
        )
        for n in (1, 2, 3, 4, 5)
    },
    "Accuracy, 2 seeds, 1,000 examples": partial(over_both, seeds=2, n=1000),
    **{
        f"Accuracy, {n} seeds that learn or fail": partial(learn_or_fail, seeds=n)
        for n in (2, 3, 5, 10)
    },
}


def rates(name, trials):
    """In percent. A whole table of tests is slow, and gets a fifth of the trials."""
    noise, case = np.random.default_rng(0), (CASES | LIMITS)[name]
    trials //= 5 if case.func in (variance, family) else 1
    return 100 * pd.DataFrame(case(noise) for _ in range(trials)).mean()


if __name__ == "__main__":
    for name in CASES | LIMITS:
        print(name, rates(name, int(sys.argv[1])).round(1).to_dict(), flush=True)
