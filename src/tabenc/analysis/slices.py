"""Accuracy for each value of one of the user's own columns."""

from contextlib import suppress

import numpy as np
import pandas as pd

from tabenc.analysis.accuracy import INTERVAL
from tabenc.analysis.comparisons import Comparisons
from tabenc.analysis.parts import on_part
from tabenc.core.table import metadata_value
from tabenc.scoring.scored_study import METADATA_KEY, ScoredStudy, stack

COLUMNS = ["slice", "group", "label", "seeds", "n", *INTERVAL, "shortcut"]
BLANK = "(blank)"


def slices(
    scored: ScoredStudy, experiment: str, test_set: str, compared: Comparisons
) -> pd.DataFrame:
    """The accuracy of each encoding for each value of the sliced columns, by the first metric.

    A column that this test set lacks is skipped.
    """
    frames = []
    if scored.study.analysis.slices:
        examples = scored.examples(experiment, test_set)
    for column in scored.study.analysis.slices:
        values = [metadata_value(example[METADATA_KEY], column) for example in examples]
        if all(value is None for value in values):
            continue
        # `Easy` and `easy` are one value, under the spelling that comes first.
        spellings: dict[str, str] = {}
        groups = np.array([spellings.setdefault((v or "").casefold(), v or BLANK) for v in values])
        for group in _in_order(list(spellings.values())):
            members = groups == group
            found = on_part(compared, members)
            shortcut = 100 * compared.sets[0]["shortcut"][members].mean()
            frames.append(found.assign(slice=column, group=group, shortcut=shortcut))
    return stack(frames).reindex(columns=COLUMNS)


def _in_order(groups: list[str]) -> list[str]:
    """The groups sorted: numbers by value, words in order of appearance, and the blank last."""
    named = [group for group in groups if group != BLANK]
    with suppress(ValueError):
        named = sorted(named, key=float)
    return named + [BLANK] * (BLANK in groups)
