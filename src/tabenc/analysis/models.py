"""The models that the paper names, and what the mask M1 does for each."""

from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

from tabenc.analysis.comparisons import Comparisons
from tabenc.analysis.contrasts import paired
from tabenc.analysis.intervals import Estimate, holm
from tabenc.config.experiment import RunId
from tabenc.encoding.grid import PUBLISHED, Encoding
from tabenc.scoring.scored_study import MODEL

NEW = {
    "The paper's, with M0": Encoding.parse("T2-M0-TPE-B1-E1"),
    "The paper's, with M3": Encoding.parse("T2-M3-TPE-B1-E1"),
}
NAMES = {str(e): "the paper's" for e in NEW.values()} | {str(e): n for n, e in PUBLISHED.items()}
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


def gains(compared: Comparisons) -> pd.DataFrame:
    """Each published model's accuracy with M1 minus that without, on the seeds that both have."""
    labels, variants = np.array(compared.runs.labels), compared.runs.table["variant"].unique()
    rows = []
    for (model, encoding), variant in product(UNMASKED.items(), variants):
        plain, masked = (
            RunId("", str(one), 0, variant).label for one in (encoding, replace(encoding, M="M1"))
        )
        if plain not in labels or masked not in labels:
            continue
        (weights,) = paired(compared.runs, 1.0 * (labels[None] == masked) - (labels == plain))
        if weights.any():
            rows.append(
                {"model": model, "label": plain, "encoding": str(encoding), "variant": variant}
                | {"seeds": (weights > 0).sum()}
                | {"without_m1": compared.percent[weights < 0].mean()}
                | {"with_m1": compared.percent[weights > 0].mean()}
                | compared.test(weights)._asdict()
            )
    family = pd.DataFrame(rows, columns=COLUMNS)
    family["p_holm"] = holm(family["p"].to_numpy())
    return family
