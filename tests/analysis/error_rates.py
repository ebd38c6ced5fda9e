"""How often intervals miss and findings are false, and how often real effects are found.

The figures in docs/statistics.md come from:

    python tests/analysis/error_rates.py 60
"""

import sys
from functools import cache, partial
from itertools import product

import numpy as np
import pandas as pd

from tabenc.analysis import accuracy, contrasts, leader
from tabenc.analysis.agreement import agreement
from tabenc.analysis.anova import Anova
from tabenc.analysis.comparisons import Comparisons, Scores
from tabenc.analysis.intervals import holm
from tabenc.analysis.luck import Runs
from tabenc.config.analysis import parse_terms
from tabenc.config.design import choose
from tabenc.encoding.grid import FACTORS, LEVELS, grid

GRID = pd.DataFrame(encoding.levels | {"label": str(encoding)} for encoding in grid())
TWELVE = GRID.query("T == 'T0' and B == 'B0' and M in ['M0', 'M1', 'M3']")
DESIGNS = {
    2: TWELVE.query("M != 'M3' and PE == 'TPE' and E == 'E1'"),
    4: TWELVE.query("M != 'M3' and PE == 'TPE'"),
    12: TWELVE,
    120: GRID,
}
EXAMPLES = 1000


# Each kind of luck takes the runs, and returns their accuracies and the true mean of each.


def normal(draws, runs, mean=60, spread=2):
    return draws.normal(mean, spread, len(runs)), np.full(len(runs), mean)


def learn_or_fail(draws, runs, failing=0.2, low=15, high=95):
    """`failing`, `low` and `high` may differ from run to run."""
    percent = np.where(draws.random(len(runs)) < failing, low, high) + draws.normal(0, 1, len(runs))
    return percent, np.full(len(runs), high - failing * (high - low))


def one_mask_fails(draws, runs):
    """M1's runs learn or fail. The others have the same mean, and hardly vary."""
    steady = np.where(runs["M"] == "M1", 0, 1)
    return learn_or_fail(draws, runs, 0.2, 15 + 64 * steady, 95 - 16 * steady)


def some_stuck(draws, runs):
    """With E1 a run reaches 97. Without, it stays at 30: always under CPE, else 3 times in 10."""
    failing = np.where(runs["E"] == "E1", 0, np.where(runs["PE"] == "CPE", 1, 0.3))
    return learn_or_fail(draws, runs, failing, 30, 97)


def favoured_level(draws, runs, shared=1, spread=2):
    """Each seed moves all its runs, and favours M1 or not, by `shared` points."""
    percent, truth = normal(draws, runs, spread=spread)
    overall, of_m1 = draws.normal(0, shared, (2, runs["seed"].max() + 1))[:, runs["seed"]]
    return percent + overall + of_m1 * (runs["M"] == "M1").to_numpy(), truth


LUCK = {
    "normal, SD 10": partial(normal, spread=10),
    "one run in 5 fails": learn_or_fail,
    "every second run fails": partial(learn_or_fail, failing=0.5),
    "one run in 20 learns": partial(learn_or_fail, failing=0.95),
    "only one mask's runs can fail": one_mask_fails,
    "a quarter of encodings can fail": some_stuck,
    "a seed favours a level": partial(favoured_level, shared=4, spread=8),
}


@cache
def runs_of(encodings, seeds):
    table = pd.concat(DESIGNS[encodings].assign(seed=seed) for seed in range(seeds))
    return Runs(table.assign(encoding=table["label"], variant="").reset_index(drop=True), FACTORS)


def tested(draws, runs, percent, shortcut, examples=EXAMPLES):
    """The runs on new examples. For a fifth of its verdicts, a run has difficulties of its own."""
    shape = len(percent) + 1, examples
    difficulty = np.where(draws.random(shape) < 0.2, draws.random(shape), draws.random(examples))
    correct = 100 * difficulty < np.append(percent, shortcut)[:, None]
    return Comparisons(runs, [{"correct": correct[:-1], "shortcut": correct[-1]}])


def exact(runs, percent, shortcut=0):
    """The runs with these very accuracies, on so many examples that those add next to no error."""
    correct = np.broadcast_to(np.asarray(percent, float)[:, None] / 100, (len(percent), 5000))
    return Comparisons(runs, [{"correct": correct, "shortcut": np.full(5000, shortcut / 100)}])


def ranked(compared):
    """Each label's accuracy and its interval, best first."""
    runs, examples = compared.runs, compared.sets[0]["correct"].shape[1]
    found = accuracy.of_labels(runs, compared.percent[:, None], [examples])
    found = pd.DataFrame(found | {"label": runs.labels, "encoding": runs.labels})
    return found.sort_values("value", ascending=False)


def missed(found, truth):
    """The share of the given intervals that miss the truth, or NaN if none is given."""
    low, high = (np.atleast_1d(np.asarray(found[end], float)) for end in ("low", "high"))
    return (
        np.nan if np.isnan(low).all() else ((truth < low) | (truth > high))[~np.isnan(low)].mean()
    )


def share(false, given):
    return np.asarray(false)[np.asarray(given)].mean() if np.any(given) else np.nan


@cache
def family_of(runs):
    return contrasts.Family(runs, LEVELS)


@cache
def anova_of(runs):
    terms = parse_terms("two_way" if len(runs.labels) > 12 else "main", FACTORS)
    return Anova(runs.table, terms, FACTORS)


def errors(draws, runs, luck, truth, true_contrasts, absent):
    """Which statements of one simulated study are wrong. The shortcut equals the median mean."""
    means = runs.means @ truth
    shortcut = np.median(means)
    compared = tested(draws, runs, luck(draws, runs.table)[0], shortcut)
    ranking, leads = ranked(compared), compared.leads()
    first, second = np.triu_indices(len(means), 1)
    best = leader.leader(compared, ranking, margin=2).iloc[0]
    its_mean = means[runs.labels.index(best["label"])]
    family = family_of(runs).tests(compared)
    p = anova_of(runs).table(compared.percent)["p"][:-1].to_numpy(float)
    null = np.isclose(true_contrasts, 0)
    lead_bounds = {"low": leads["lead_low"], "high": leads["lead_high"]}
    found = {
        "accuracy": missed(ranking.sort_index(), means),
        "lead": missed(lead_bounds, means - shortcut),
        "pair": missed(compared.between(first, second), means[first] - means[second]),
        "contrast": missed(family, true_contrasts),
        "any contrast": (family["p_holm"][null] <= 0.05).any(),
        "learnt": share(means <= shortcut + 1e-9, leads["learnt"]) if leads["learnt"].any() else 0,
        "leader": best["sure"] and (means >= its_mean - 1e-9).sum() > 1,
        "leader's accuracy": missed(best, its_mean),
        "term": share(p <= 0.05, absent & ~np.isnan(p)),
        "any term": (holm(p)[absent] <= 0.05).any(),
    }
    of_m1 = family["contrast"] == "M1 − M0"
    return found | {"M1 − M0": missed(family[of_m1], true_contrasts[of_m1])}


def rates(luck, encodings, seeds, trials):
    """The percentage of wrong statements of each kind. It is NaN if none is made."""
    draws, runs = np.random.default_rng([encodings, seeds]), runs_of(encodings, seeds)
    truth = luck(draws, runs.table)[1]
    true_contrasts = family_of(runs).tests(exact(runs, truth))["value"].to_numpy(float)
    absent = ~(anova_of(runs).table(1.0 * truth)["eta2"][:-1] > 1e-9).to_numpy()
    found = [errors(draws, runs, luck, truth, true_contrasts, absent) for _ in range(trials)]
    return 100 * pd.DataFrame(found).astype(float).mean()


def favoured(shared, seeds, trials):
    """How often M1 − M0 is found, in percent, if it is only that each seed favours one of them."""
    draws, runs = np.random.default_rng(0), runs_of(120, seeds)
    weights = (1.0 * (runs.table["M"] == "M1") - (runs.table["M"] == "M0")).to_numpy() / 24 / seeds
    studies = (favoured_level(draws, runs.table, shared, spread=8)[0] for _ in range(trials))
    return 100 * np.mean([Scores(runs, percent).test(weights).p <= 0.05 for percent in studies])


def rare_learning(learning, seeds, trials, sure=0):
    """False findings in percent, if runs learn this often and the shortcut has their true mean.

    Of the 120 encodings, the first `sure` learn every time. `learnt` is the mean share of false
    ones among those called so. With no sure ones, that is the share of studies that call any so.
    """
    draws, runs, found = np.random.default_rng(0), runs_of(120, seeds), []
    failing = np.where(runs.codes < sure, 0, 1 - learning)
    for _ in range(trials):
        percent, truth = learn_or_fail(draws, runs.table, failing)
        compared = tested(draws, runs, percent, truth[-1], examples=300)
        learnt, best = compared.leads()["learnt"].to_numpy(), compared.values.argmax()
        order = np.array(runs.labels)[np.argsort(-compared.values)]
        ranking = pd.DataFrame({"label": order, "encoding": order})
        low = leader.leader(compared, ranking, margin=2)["low"].item()
        found.append((learnt[sure:].sum() / max(learnt.sum(), 1), low > truth[best]))
    return pd.Series(100 * np.mean(found, axis=0), ["learnt", "leader's accuracy"])


def under_a_budget(luck, trials):
    """The percentage of contrasts that miss, if they come from a fit to 60 of 120 encodings."""
    terms, draws = parse_terms("two_way", FACTORS), np.random.default_rng(0)
    levels = GRID[list(FACTORS)]
    runs = Runs(GRID.iloc[choose(levels.to_dict("records"), terms, 60, 0)].assign(seed=0), FACTORS)
    family = contrasts.Family(
        runs, LEVELS, contrasts.Budget(terms, pd.MultiIndex.from_frame(levels))
    )
    truth = family.tests(Scores(runs, 1.0 * luck(draws, runs.table)[1]))["value"].to_numpy()
    studies = (Scores(runs, luck(draws, runs.table)[0]) for _ in range(trials))
    return 100 * np.mean([missed(family.tests(scores), truth) for scores in studies])


def correlation(luck, encodings, seeds, trials):
    """The percentage of intervals that miss r = 0.7, between the true means on two data sets."""
    draws, runs, misses = np.random.default_rng(0), runs_of(encodings, seeds), []
    levels = runs.table[list(FACTORS)]
    for _ in range(trials):
        means = draws.multivariate_normal([50, 50], [[100, 70], [70, 100]], encodings)[runs.codes]
        errors = (np.subtract(*luck(draws, runs.table)) / 2 for _ in range(2))
        sides = [
            ranked(exact(runs, (mean + error).clip(0, 100))).join(levels)
            for mean, error in zip(means.T, errors, strict=True)
        ]
        misses.append(missed(agreement(*sides)[1].iloc[1], 0.7))
    return 100 * np.mean(misses)


def with_m1_gaining(draws, runs, gain, spread, base=60):
    percent, truth = normal(draws, runs, base, spread)
    return percent + gain * (runs["M"] == "M1").to_numpy(), truth


def one_far_ahead(draws, runs):
    """The last encoding scores 97, and the others 55, with an SD of 8."""
    ahead = (runs["label"] == runs["label"].iloc[-1]).to_numpy()
    return np.where(ahead, normal(draws, runs, 97, 1)[0], normal(draws, runs, 55, 8)[0]), None


def power(luck, encodings, seeds, trials):
    """How often, in percent, each kind of finding is made, and an accuracy's median width."""
    draws, runs, found = np.random.default_rng(0), runs_of(encodings, seeds), []
    for _ in range(trials):
        compared = tested(draws, runs, luck(draws, runs.table)[0], shortcut=50)
        ranking, family = ranked(compared), family_of(runs).tests(compared)
        holm_p = family.set_index("contrast")["p_holm"]
        found.append(
            {
                "learnt, of those over 95": 100
                * share(compared.leads()["learnt"], compared.values > 95),
                "leader": 100 * leader.leader(compared, ranking, margin=2)["sure"].item(),
                "M1 − M0": 100 * (holm_p["M1 − M0"] <= 0.05),
                "E1 − E0": 100 * (holm_p.get("E1 − E0", 1) <= 0.05),
                "width": (ranking["high"] - ranking["low"]).median(),
            }
        )
    return pd.DataFrame(found).astype(float).mean()


POWER = {
    "a quarter of encodings can fail": (some_stuck, [(12, 3), (12, 5)]),
    "one encoding far ahead": (one_far_ahead, [(2, 3), (4, 3), (12, 3)]),
    "M1 gains 5, SD 1": (partial(with_m1_gaining, gain=5, spread=1), [(12, 5), (120, 1), (120, 3)]),
    "M1 gains 10, SD 1": (partial(with_m1_gaining, gain=10, spread=1), [(12, 3), (12, 5)]),
    "M1 gains 30, SD 10": (
        partial(with_m1_gaining, gain=30, spread=10, base=45),
        [(4, 3), (12, 1), (12, 3), (120, 1)],
    ),
}


def main(trials):
    """A study of 120 encodings is slow and makes many statements, so it gets fewer trials."""

    def show(title, table):
        print(f"\n{title}\n{table.to_string(float_format='{:.1f}'.format, na_rep='-')}", flush=True)

    cases = [(2, 0.025, 0), (2, 0.05, 0), (2, 0.1, 0), (3, 0.1, 0), (2, 0.1, 5)]
    rows = {(n, rate, sure): rare_learning(rate, n, 15 * trials, sure) for n, rate, sure in cases}
    show("Wrong (%), by seeds, the rate of learning and sure encodings", pd.DataFrame(rows).T)
    rows = {by: {n: favoured(by, n, 4 * trials) for n in (1, 2, 3, 5)} for by in (4, 8)}
    show("False findings (%), by a seed's favour and the seeds; SD 8", pd.DataFrame(rows).T)
    rows = {
        name: {"budget": under_a_budget(LUCK[name], trials // 2)}
        | {
            f"r, {size}": correlation(LUCK[name], *size, trials // 2)
            for size in [(12, 3), (120, 1)]
        }
        for name in ("normal, SD 10", "one run in 5 fails")
    }
    show("Misses (%)", pd.DataFrame(rows).T)
    for name, (luck, sizes) in POWER.items():
        rows = {size: power(luck, *size, trials // 5) for size in sizes}
        show(f"{name}: findings (%), by encodings and seeds", pd.DataFrame(rows).T)
    sizes = [size for size in product(DESIGNS, (1, 2, 3, 5)) if runs_of(*size).source != "none"]
    counts, means = pd.Series({size: trials // (5 if size[0] > 12 else 1) for size in sizes}), {}
    for name, luck in LUCK.items():
        table = pd.DataFrame({size: rates(luck, *size, counts[size]) for size in sizes}).T
        show(f"{name}: wrong statements (%), by encodings and seeds", table)
        means[name] = table.mean()
    show("Wrong statements (%), as a mean of the designs", pd.DataFrame(means).T)


if __name__ == "__main__":
    main(int(sys.argv[1]))
