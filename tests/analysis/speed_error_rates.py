"""How often a statement on speed or on final accuracy is wrong, and how often an effect is found.

The figures in docs/speed.md come from:

    python tests/analysis/speed_error_rates.py 100
"""

import sys
from functools import cache, partial

import numpy as np
import pandas as pd

from tabenc.analysis import contrasts
from tabenc.analysis.comparisons import Comparisons
from tabenc.analysis.effect_kinds import (
    HIGHER,
    LATER,
    LOWER,
    SAME,
    SOONER,
    classify,
    final_bounds,
)
from tabenc.analysis.intervals import holm
from tabenc.analysis.luck import Runs
from tabenc.analysis.speed import StepRatios
from tabenc.encoding.grid import FACTORS, LEVELS, grid
from tabenc.scoring.improving import AT_CEILING, PLATEAU

GRID = pd.DataFrame(encoding.levels | {"label": str(encoding)} for encoding in grid())
TWELVE = GRID.query("T == 'T0' and B == 'B0' and M in ['M0', 'M1', 'M3']")
DESIGNS = {2: TWELVE.query("M != 'M3' and PE == 'TPE' and E == 'E1'"), 12: TWELVE, 120: GRID}
# Encodings and seeds. Two encodings get no interval with fewer than three seeds.
SIZES = [(2, 3), (2, 5), (12, 1), (12, 2), (12, 3), (12, 5), (120, 1), (120, 2), (120, 3)]
BUDGET, EVERY, EXAMPLES, MARGIN = 3000, 100, 500, 2


def study(draws, runs, *, others=1000, m1=1000, never=0.0, favour=0.0, gain=0, slow_gain=0):
    """Each run's step of learning, and the accuracy at which it would end with no limit on steps.

    The median step is `m1` with M1, and `others` without. Its logarithm varies by an SD of 0.4
    from run to run, by 0.3 with the seed, and by `favour` with the seed under M1 alone. A share
    `never` of the runs is stuck for far longer. M1 ends `gain` points above the rest, and a run
    that is slow for its level by one SD gains `slow_gain`.
    """
    is_m1, seed = (runs["M"] == "M1").to_numpy(), runs["seed"].to_numpy()
    shared, favoured = draws.normal(size=(2, seed.max() + 1))[:, seed]
    own = draws.normal(size=len(runs))
    step = np.where(is_m1, m1, others) * np.exp(
        0.4 * own + 0.3 * shared + favour * favoured * is_m1
    )
    step[draws.random(len(runs)) < never] = np.inf
    return step, 60 + gain * is_m1 + slow_gain * own + draws.normal(0, 2, len(runs))


KINDS = {
    "no effect": study,
    "one run in 5 never learns": partial(study, never=0.2),
    "nine runs in 10 never learn": partial(study, never=0.9),
    "a seed favours M1": partial(study, favour=0.2),
    "M1 is twice as fast": partial(study, m1=500),
    "every M1 run is sooner": partial(study, m1=200, others=2000),
    "only M1 gets there": partial(study, m1=500, others=100_000),
    "M1 is sooner, and nearly all pass the first validation": partial(study, m1=10, others=25),
    "M1 is sooner, and slow runs end higher": partial(study, m1=500, others=3000, slow_gain=10),
    "M1 ends 20 points higher": partial(study, gain=20, m1=500, others=500),
}


@cache
def runs_of(encodings, seeds):
    table = pd.concat(DESIGNS[encodings].assign(seed=seed) for seed in range(seeds))
    return table.assign(status="finished", budget=BUDGET).reset_index(drop=True)


@cache
def family_of(encodings, seeds):
    runs = Runs(runs_of(encodings, seeds), FACTORS)
    return runs, contrasts.Family(runs, LEVELS), StepRatios(runs.table, LEVELS)


def seen(runs, step):
    """The runs as `speed.passages` gives them, if they learn at these steps."""
    reached_at = np.where(step > BUDGET, np.nan, EVERY * np.ceil(step / EVERY))
    return runs.assign(
        below_at=np.nan_to_num(reached_at - EVERY, nan=BUDGET),
        reached_at=reached_at,
        restricted_steps=np.nan_to_num(reached_at - EVERY / 2, nan=BUDGET),
    )


def statements(draws, kind, encodings, seeds):
    """The kinds of effect of one simulated study. A run that has not learnt scores 20."""
    runs, (luck, family, ratios) = runs_of(encodings, seeds), family_of(encodings, seeds)
    step, final = kind(draws, runs)
    learnt = step <= BUDGET
    runs = seen(runs, step).assign(convergence=np.where(learnt, AT_CEILING, PLATEAU))
    speed = ratios.tests(runs, EVERY)
    speed["p_holm"] = holm(speed["p"].to_numpy())
    correct = 100 * draws.random((len(runs), EXAMPLES)) < np.where(learnt, final, 20)[:, None]
    compared = Comparisons(luck, [{"correct": correct}])
    accuracy = family.tests(compared).dropna(subset=["first", "value"]).assign(test_set="a")
    by_set = runs.assign(a=compared.percent).set_index(["label", "seed"])[["a"]]
    return classify(final_bounds(runs, list(FACTORS), by_set, accuracy), speed, MARGIN)


@cache
def true_gain_of_m1(kind):
    """The logarithm of M1's true ratio of steps to any other mask's, and its true final lead."""
    many = pd.DataFrame({"M": ["M1", "M0"] * 500_000}).assign(seed=lambda runs: runs.index // 2)
    step, final = kind(np.random.default_rng(0), many)
    logs = np.log(step.clip(max=BUDGET))
    return [-np.diff(x.reshape(-1, 2).mean(axis=0))[0] for x in (logs, final)]


def rates(kind, encodings, seeds, trials):
    """Percentages: of intervals that miss, of studies with a false statement, and with a true one.

    `M1 misses` is for M1 − M0 alone. A rate of misses is NaN if no interval is given.
    """
    draws = np.random.default_rng([encodings, seeds])
    said = pd.concat({k: statements(draws, kind, encodings, seeds) for k in range(trials)})
    log_ratio, lead = true_gain_of_m1(kind)
    sign = 1.0 * (said["first"] == "M1") - (said["second"] == "M1")
    ratio, gap = np.exp(sign * log_ratio), sign * lead
    missed = ((ratio < said["ratio_low"]) | (ratio > said["ratio_high"])).astype(float)
    missed = missed.where(said["ratio_low"].notna())
    speed, final, of_m1 = said["speed"], said["final_accuracy"], said["contrast"] == "M1 − M0"
    false_speed = (speed == SOONER) & (ratio > 0.99) | (speed == LATER) & (ratio < 1.01)
    false_speed |= (speed == SAME) & (np.abs(np.log(ratio)) > np.log(1.1))
    false_final = (final == HIGHER) & (gap < MARGIN) | (final == LOWER) & (gap > -MARGIN)
    false_final |= (final == SAME) & (gap.abs() > MARGIN)
    found = {
        "misses": missed,
        "M1 misses": missed[of_m1],
        "false speed": false_speed.groupby(level=0).any(),
        "false final": false_final.groupby(level=0).any(),
        "M1 sooner": speed[of_m1] == SOONER,
        "M1 higher": final[of_m1] == HIGHER,
    }
    return pd.Series({name: 100 * column.mean() for name, column in found.items()})


def main(trials):
    for name, kind in KINDS.items():
        print(f"\n{name}: percentages, by encodings and seeds")
        rows = {size: rates(kind, *size, trials // (4 if size[0] > 12 else 1)) for size in SIZES}
        print(pd.DataFrame(rows).T.to_string(float_format="{:.1f}".format, na_rep="-"), flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]))
