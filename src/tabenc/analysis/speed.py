"""The steps that runs need to reach a validation accuracy, as censored times. See docs/speed.md."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from tabenc.analysis import contrasts
from tabenc.analysis.comparisons import Scores
from tabenc.analysis.intervals import ALPHA, Estimate, holm
from tabenc.analysis.linear import cell_numbers
from tabenc.analysis.luck import Runs
from tabenc.config.run import Recipe
from tabenc.encoding.grid import FACTORS
from tabenc.scoring.scored_study import MISSING, MODEL, ScoredStudy, stack, where

OF_A_RUN = [
    *("reached_at", "steps_to_threshold", *FACTORS),
    *("status", "stopped", "budget", "below_at", "restricted_steps"),
]
OF_A_CONTRAST = [
    *("factor", "contrast", "first", "second", "pairs", "seeds", "horizon"),
    *("first_reached", "second_reached", "first_steps", "second_steps"),
    *(*Estimate._fields, "p_holm", "threshold", "shortcut"),
]
SCHEDULE = ("steps", "validate_every")  # the settings that decide when a run is validated
# The settings that only end a run. They change how much of its curve is seen, and not the curve.
STOPPING = ("patience", "stop_at")


def steps_to_threshold(scored: ScoredStudy, experiment: str) -> pd.DataFrame:
    """A row for each trained run, which passed the threshold between `below_at` and `reached_at`.

    `reached_at` is empty if it never did, or if it diverged and so left no model.
    """
    settings, runs = scored.study.experiments[experiment], where(scored.runs, experiment=experiment)
    budget = runs["variant"].map(lambda variant: settings.at(variant).recipe.steps)
    runs = runs.assign(budget=budget)[(runs["status"] != MISSING) & (budget > 0)]
    runs = runs[[*MODEL, *settings.factors, "seed", "status", "stopped", "budget"]]
    curves = where(scored.curves, experiment=experiment)
    runs = passages(runs, curves, scored.study.analysis.threshold)
    shortest = runs["budget"].min()
    return runs.assign(steps_to_threshold=runs["reached_at"].fillna(shortest).clip(upper=shortest))


def passages(runs: pd.DataFrame, curves: pd.DataFrame, threshold: float) -> pd.DataFrame:
    """The runs, with the validations on either side of their first passage of the threshold.

    `restricted_steps` is the middle of those two, or the run's `budget` if it never got there. That
    holds for a run that ran out of patience, too: it stopped because it was stuck, so it is no
    more like the runs that went on than a diverged one is.
    """
    keys = ["label", "seed"]
    curves = curves.sort_values("step").assign(above=curves["validation_accuracy"] >= threshold)
    passed = curves.groupby(keys)["above"].cummax().to_numpy(bool)
    above, below, index = curves[passed], curves[~passed], pd.MultiIndex.from_frame(runs[keys])
    reached_at = above.groupby(keys)["step"].min().reindex(index).to_numpy(float)
    below_at = below.groupby(keys)["step"].max().reindex(index, fill_value=0).to_numpy(float)
    restricted = np.where(np.isnan(reached_at), runs["budget"], (below_at + reached_at) / 2)
    return runs.assign(below_at=below_at, reached_at=reached_at, restricted_steps=restricted)


def speed_contrasts(
    scored: ScoredStudy, experiment: str, runs: pd.DataFrame, design: contrasts.Budget | None
) -> pd.DataFrame:
    """OF_A_CONTRAST for each planned contrast, from the runs of `steps_to_threshold`."""
    settings, order = scored.study.experiments[experiment], scored.levels(experiment)
    threshold = scored.study.analysis.threshold
    if runs.empty or stopped_short(runs):
        return pd.DataFrame(columns=OF_A_CONTRAST)
    schedules = [_validations(settings.at(name).recipe) for name in runs["variant"].unique()]
    ratios = StepRatios(runs, order, design)
    family = ratios.tests(runs, min(map(min, schedules)))
    family = family[~family["factor"].isin(STOPPING)]
    if (of_schedule := family["factor"].isin(SCHEDULE)).any():
        # A run that is followed for longer, or looked at more often, would seem to differ for that.
        family = family[~of_schedule]
        if shared := set.intersection(*schedules):
            curves = _read_at(where(scored.curves, experiment=experiment), sorted(shared))
            alike = passages(runs.assign(budget=max(shared)), curves, threshold)
            again = ratios.tests(alike, min(shared))
            family = stack([family, again[again["factor"].isin(SCHEDULE)]])
    return family.assign(
        p_holm=holm(family["p"].to_numpy()),
        threshold=threshold,
        shortcut=scored.validation_shortcut(experiment),
    )


def stopped_short(runs: pd.DataFrame) -> bool:
    """Whether `recipe.stop_at` ended a run below the threshold. That hides the fastest runs."""
    return bool((runs["stopped"].eq("stop_at") & runs["reached_at"].isna()).any())


class StepRatios:
    """The planned contrasts of some runs, as ratios of geometric means of `restricted_steps`.

    The logarithm of the steps lies between two bounds and can pile up at either, as an accuracy
    does, so it is paired and tested in the same way. `order` names the factors.
    """

    def __init__(
        self, runs: pd.DataFrame, order: contrasts.Levels, design: contrasts.Budget | None = None
    ) -> None:
        self._factors = list(order)
        self._runs = Runs(runs, self._factors)
        self._family = contrasts.Family(self._runs, order, design)

    def tests(self, runs: pd.DataFrame, first_validation: int) -> pd.DataFrame:
        """Each ratio for these `passages` of the runs. Below 1, the first level is sooner.

        The test is of the validations at which runs are first seen to pass. The interval is of the
        steps themselves, so it is wider, and may hold 1 though the test has settled the order.
        """
        logs, horizon = np.log(runs["restricted_steps"].to_numpy(float)), runs["budget"].max()
        least, most = np.log([first_validation / 2, horizon])
        family = self._family.tests(Scores(self._runs, 100 * (logs - least) / (most - least)))
        family = family.dropna(subset=["first", "value"])
        sides = weights(runs, self._factors, family)
        reached, steps = 100 * sides @ runs["reached_at"].notna().to_numpy(), np.exp(sides @ logs)
        value, low, high = family[["value", "low", "high"]].to_numpy(float).T / 100 * (most - least)
        reach = self._over_seeds(sides[:, 0] - sides[:, 1], logs)
        earlier, later = (sides @ np.abs(np.log(limit) - logs) for limit in _limits(runs))
        low = (np.minimum(low, value - reach) - earlier[:, 0] - later[:, 1]).clip(min=-most)
        high = (np.maximum(high, value + reach) + later[:, 0] + earlier[:, 1]).clip(max=most)
        return family.assign(
            value=np.exp(value),
            low=np.exp(low),
            high=np.exp(high),
            horizon=horizon,
            first_reached=reached[:, 0],
            second_reached=reached[:, 1],
            first_steps=steps[:, 0],
            second_steps=steps[:, 1],
        )

    def _over_seeds(self, contrast_weights: np.ndarray, logs: np.ndarray) -> np.ndarray:
        """The reach of Student's interval over seeds for each contrast, or NaN with one seed.

        A seed that hastens all its runs changes a ratio if one level's runs never get there.
        """
        runs = self._runs
        by_seed = (contrast_weights * (logs - (runs.means @ logs)[runs.codes])) @ runs.by_seed
        seeds = np.count_nonzero(np.abs(contrast_weights) @ runs.by_seed, axis=1)
        df = np.where(seeds > 1, seeds - 1, np.nan)
        return stdtrit(df, 1 - ALPHA / 2) * np.sqrt(np.square(by_seed).sum(axis=1) * seeds / df)


def weights(runs: pd.DataFrame, factors: Sequence[str], family: pd.DataFrame) -> np.ndarray:
    """Each run's weight in the mean of a level: contrasts, by their two levels, by runs.

    A run counts if it has a twin with the other level, and each pair of encodings counts equally.
    If the contrast comes from a fit, every run of the two levels counts.
    """
    levels = {name: runs[name].to_numpy(str) for name in [*factors, "seed"]}
    codes = {name: np.unique(own, return_inverse=True)[1] for name, own in levels.items()}
    found = np.zeros((len(family), 2, len(runs)))
    names = zip(*(family[name] for name in ("factor", "first", "second", "resampled")), strict=True)
    for row, (factor, first, second, resampled) in enumerate(names):
        sides = np.array([levels[factor] == first, levels[factor] == second])
        pair = cell_numbers([codes[other] for other in factors if other != factor])
        twins = cell_numbers([pair, codes["seed"]])
        matched = np.isin(twins, np.intersect1d(twins[sides[0]], twins[sides[1]]))
        if matched.any() and resampled != contrasts.FIT:
            sides &= matched
        found[row] = [side / np.bincount(pair, side)[pair].clip(min=1) for side in sides]
    return found / found.sum(axis=2, keepdims=True).clip(min=1)


def _limits(runs: pd.DataFrame) -> np.ndarray:
    """Two rows: the earliest and the latest step at which each run of `passages` can count."""
    around = runs[["below_at", "reached_at"]].to_numpy(float).T.clip(min=1)
    return np.where(runs["reached_at"].notna(), around, runs["budget"].to_numpy(float))


def _validations(recipe: Recipe) -> set[int]:
    return {*range(recipe.validate_every, recipe.steps, recipe.validate_every), recipe.steps}


def _read_at(curves: pd.DataFrame, steps: list[int]) -> pd.DataFrame:
    """The curves at these steps alone. A run that has stopped keeps its last accuracy."""
    wide = curves.pivot(index="step", columns=["label", "seed"], values="validation_accuracy")
    wide = wide.ffill().reindex(steps, method="ffill")
    return wide.melt(value_name="validation_accuracy", ignore_index=False).reset_index()
