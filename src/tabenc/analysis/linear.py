"""Least-squares fits of categorical factors, on designs that may lack cells."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import linalg

from tabenc.config.analysis import Term


def cell_numbers(codes: Sequence[np.ndarray]) -> np.ndarray:
    """One number for each combination of levels, from each factor's codes."""
    return np.ravel_multi_index(tuple(codes), [int(code.max()) + 1 for code in codes])


def independent_columns(matrix: np.ndarray) -> np.ndarray:
    """The indices of a largest set of linearly independent columns."""
    triangle, order = linalg.qr(matrix, mode="r", pivoting=True)
    sizes = np.abs(np.diag(triangle))
    return order[: (sizes > 1e-9 * sizes[0]).sum()]


@dataclass(frozen=True)
class Fit:
    rank: int
    residuals: np.ndarray

    @property
    def ss(self) -> float:
        return float(self.residuals @ self.residuals)

    @property
    def df(self) -> int:
        return len(self.residuals) - self.rank


class Design:
    """The design matrix of some runs. A term has a column for each cell that holds a run."""

    def __init__(self, levels: pd.DataFrame) -> None:
        self._runs = len(levels)
        self._codes = {name: pd.factorize(levels[name], sort=True)[0] for name in levels}
        self._columns: dict[Term, np.ndarray] = {}
        self._bases: dict[frozenset[Term], np.ndarray] = {}
        self._orthonormal: dict[frozenset[Term], np.ndarray] = {}

    def matrix(self, terms: Iterable[Term]) -> np.ndarray:
        """A constant, then each term's cells in sorted order. The columns are redundant."""
        return np.hstack([np.ones((self._runs, 1)), *map(self._cells, terms)])

    def rank(self, terms: Iterable[Term]) -> int:
        return self._basis(terms).shape[1]

    def fit(self, terms: Iterable[Term], response: np.ndarray) -> Fit:
        basis, centred = self.orthonormal(terms), response - response.mean()
        return Fit(basis.shape[1], centred - basis @ (basis.T @ centred))

    def orthonormal(self, terms: Iterable[Term]) -> np.ndarray:
        """Orthonormal columns that span the terms."""
        if (key := frozenset(terms)) not in self._orthonormal:
            self._orthonormal[key] = np.linalg.qr(self._basis(key))[0]
        return self._orthonormal[key]

    def _basis(self, terms: Iterable[Term]) -> np.ndarray:
        if (key := frozenset(terms)) not in self._bases:
            matrix = self.matrix(sorted(key))
            self._bases[key] = matrix[:, independent_columns(matrix)]
        return self._bases[key]

    def _cells(self, term: Term) -> np.ndarray:
        if term not in self._columns:
            cell = cell_numbers([self._codes[factor] for factor in term])
            self._columns[term] = (cell[:, None] == np.unique(cell)).astype(float)
        return self._columns[term]
