"""Questions about one table are not independent, so they tell less than their number suggests."""

import numpy as np
from scipy import sparse, special

from tabenc.analysis.intervals import ALPHA, NO_SPREAD

FEWEST_TABLES = 10  # fewer cannot show how tables differ, so an interval is about those tables


def is_clustered(tables: np.ndarray | None) -> bool:
    """Whether intervals over examples with these tables, by their numbers, are clustered."""
    return tables is not None and FEWEST_TABLES <= len(np.unique(tables)) < len(tables)


class DesignEffects:
    """By how much the tables raise the variance of the mean of each row of verdicts.

    It is the ratio of the jackknife's variance over tables to that over examples, at least 1, and
    raised for few tables as Korn and Graubard do.
    """

    def __init__(self, verdicts: np.ndarray, tables: np.ndarray | None) -> None:
        self._between = self._within = np.ones((len(verdicts),) * 2)
        self._if_constant = self._for_few = 1.0
        if tables is None or not is_clustered(tables):
            return
        _, codes, sizes = np.unique(tables, return_inverse=True, return_counts=True)
        n, count = len(codes), len(sizes)
        centred = verdicts - verdicts.mean(axis=1, keepdims=True)
        members = sparse.csr_array((np.ones(n), (np.arange(n), codes)))
        sums = centred @ members / (1 - sizes / n)
        self._between = sums @ sums.T * (count - 1) / count
        self._within = centred @ centred.T * n / (n - 1)
        # Verdicts that all agree cannot show how alike those of one table are, so at worst: wholly.
        self._if_constant = float(sizes @ sizes) / n
        few, many = special.stdtrit([count - 1, n - 1], ALPHA / 2)
        self._for_few = (few / many) ** 2

    def of_means(self) -> np.ndarray:
        return self._ratio(np.diag(self._between), np.diag(self._within))

    def of_differences(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """For each row of `first` minus that of `second`."""
        between, within = (
            one[first, first] + one[second, second] - 2 * one[first, second]
            for one in (self._between, self._within)
        )
        return self._ratio(between, within)

    def _ratio(self, between: np.ndarray, within: np.ndarray) -> np.ndarray:
        ratio = (between / within.clip(min=NO_SPREAD)).clip(min=1)
        return np.where(within > NO_SPREAD, ratio, self._if_constant) * self._for_few
