"""What a caption says of its intervals."""

import pandas as pd

from tabenc.analysis import luck
from tabenc.analysis.analysed_study import AnalysedStudy

MEANINGS = {
    luck.SEEDS: "over examples and the luck of training, which the seeds show",
    luck.RUNS: "over examples and the luck of training, which is estimated across encodings",
    luck.EXAMPLES: "over examples alone for models that were not trained",
}


def over(results: AnalysedStudy, rows: pd.DataFrame) -> str:
    """The sentences that say what these rows' intervals cover, and why any are missing."""
    kinds = [text for kind, text in MEANINGS.items() if (rows["resampled"] == kind).any()]
    sentences = [f"Intervals are {'; or '.join(kinds)}."] if kinds else []
    for name in rows["experiment"].unique():
        if seeds := results.seeds_lacking(name):
            place = f" of {name}" * (len(results.study.experiments) > 1)
            sentences.append(
                f"The runs{place} are too few to show the luck of training, so they have no "
                f"interval: that takes {seeds} seeds."
            )
    return " ".join(sentences)
