"""The models that the paper names, and what the mask M1 does for each."""

from dataclasses import replace
from itertools import product

import pandas as pd

from tabenc.analysis import roles
from tabenc.analysis.contrasts import paired
from tabenc.analysis.intervals import Estimate, difference_of, holm
from tabenc.config.experiment import RunId
from tabenc.encoding.grid import PUBLISHED, Encoding
from tabenc.scoring.scored_study import MODEL, ScoredStudy

NEW = {
    "The paper's, with M0": Encoding.parse("T2-M0-TPE-B1-E1"),
    "The paper's, with M3": Encoding.parse("T2-M3-TPE-B1-E1"),
}
# All are given without a mask. TableFormer has TPE in the paper's Table 7, and CPE in its Table 6.
UNMASKED = {
    "TAPAS": PUBLISHED["TAPAS"],
    "TAPEX": PUBLISHED["TAPEX"],
    "TableFormer with TPE": replace(PUBLISHED["TableFormer"], PE="TPE"),
    "TableFormer": PUBLISHED["TableFormer"],
    "MATE": replace(PUBLISHED["MATE"], M="M0"),
    "The paper's": NEW["The paper's, with M0"],
}
TAPAS_PAIR = {"TAPAS": PUBLISHED["TAPAS"], "TAPAS + M1": replace(PUBLISHED["TAPAS"], M="M1")}
COLUMNS = ["model", *MODEL, "seeds", "without_m1", "with_m1", *Estimate._fields, "p_holm"]


def gains(
    scored: ScoredStudy, scores: pd.DataFrame, experiment: str, test_set: str
) -> pd.DataFrame:
    """Each published model's accuracy with M1 minus that without, on the seeds that both have.

    `scores` holds the rows of this test set only.
    """
    grid = scores.pivot(index="seed", columns="label", values="accuracy")
    rows = []
    for (model, encoding), variant in product(UNMASKED.items(), scores["variant"].unique()):
        pair = encoding, replace(encoding, M="M1")
        names = [RunId(experiment, str(one), 0, variant).label for one in pair]
        both = grid.reindex(columns=names).dropna()
        if both.empty:
            continue
        plain, masked = both.to_numpy().T
        if len(both) > 1:
            estimate = paired((masked - plain)[None]).within(-100, 100)
        else:
            estimate = _by_examples(scored, experiment, test_set, names, both.index[0])
        rows.append(
            {"model": model, "label": names[0], "encoding": str(encoding), "variant": variant}
            | {"seeds": len(both), "without_m1": plain.mean(), "with_m1": masked.mean()}
            | estimate._asdict()
        )
    family = pd.DataFrame(rows, columns=COLUMNS)
    family["p_holm"] = holm(family["p"].to_numpy())
    return family


def _by_examples(
    scored: ScoredStudy, experiment: str, test_set: str, labels: list[str], seed: int
) -> Estimate:
    parts = roles.parts(scored.study.experiments[experiment], test_set)
    outcomes = [scored.outcomes(experiment, part) for part in parts]
    plain, masked = (
        [o["correct"][(o["label"] == label) & (o["seed"] == seed)][0] for o in outcomes]
        for label in labels
    )
    return difference_of(masked, plain)
