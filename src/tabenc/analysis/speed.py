"""How many steps a run needs to reach a validation accuracy."""

import pandas as pd

from tabenc.analysis.roles import SPEED
from tabenc.scoring.scored_study import FINISHED, MODEL, ScoredStudy, where


def steps_to_threshold(scored: ScoredStudy, experiment: str) -> pd.DataFrame:
    """A row for each finished run. `reached_at` is empty if it never got there.

    Leaving those runs out would make the worst encodings look fast, so the response counts them
    at the recipe's last step. If that is swept, every run is followed only to the smallest, or
    the shorter recipes would look fast.
    """
    keys, settings = ["label", "seed"], scored.study.experiments[experiment]
    curves = where(scored.curves, experiment=experiment)
    above = curves[curves["validation_accuracy"] >= scored.study.analysis.threshold]
    first = above.groupby(keys)["step"].min().to_dict()
    runs = where(scored.runs, experiment=experiment, status=FINISHED)
    runs = runs[[*MODEL, *settings.factors, "seed"]]
    reached = [first.get(run) for run in zip(runs["label"], runs["seed"], strict=True)]
    runs = runs.assign(reached_at=pd.Series(reached, runs.index, float))
    horizon = min(settings.at(variant).recipe.steps for variant in settings.variants)
    return runs.assign(**{SPEED: runs["reached_at"].fillna(horizon).clip(upper=horizon)})
