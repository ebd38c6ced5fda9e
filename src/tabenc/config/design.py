"""Which runs of a grid to train when there is a budget: a nested, nearly D-optimal design."""

from collections.abc import Hashable, Mapping, Sequence
from hashlib import sha256
from math import log, sqrt

import numpy as np

from tabenc.core.errors import TabencError
from tabenc.core.files import digest

Point = Mapping[str, str]  # a level for each factor
Term = tuple[str, ...]
TIE = 1e-9  # far above rounding errors, so that every machine sees the same ties
EFFORT = 1500  # the total number of points that are dropped over all attempts at breaking ties


def choose(points: Sequence[Point], terms: Sequence[Term], budget: int, seed: int) -> list[int]:
    """The indices, ascending, of `budget` points that can estimate what all of them can.

    Points are dropped in one order, whatever the budget, so a larger design holds the smaller.
    Of several seeded ways to break ties, the one that is best over all budgets is taken.
    """
    if budget >= len(points):
        return list(range(len(points)))
    basis = _basis(_cells(points, [(), *terms]))
    rank = basis.shape[1]
    if budget < rank:
        residual = (
            f"{rank + 1} or more leave a residual to test them against with one seed"
            if rank < len(points)
            else "even that, the whole grid, leaves no residual with one seed"
        )
        raise TabencError(
            f"a budget of {budget} cannot estimate the terms: the smallest that can is {rank}, "
            f"and {residual}. Raise the budget, or fit fewer terms"
        )
    names = [digest([seed, dict(point)]) for point in points]
    best, kept = -np.inf, []
    for attempt in range(1 + EFFORT // len(points)):
        keys = [sha256(f"{attempt}/{name}".encode()).digest() for name in names]
        order = sorted(range(len(points)), key=keys.__getitem__)
        dropped, score = _drop_to_rank(basis[order])
        if score > best + TIE * len(points) ** 2:
            best, kept = score, sorted(np.delete(order, dropped[: len(points) - budget]).tolist())
    return kept


def _drop_to_rank(basis: np.ndarray) -> tuple[list[int], float]:
    """The order in which to drop points, and the sum of log determinants of the designs on the way.

    Dropping a point lowers the determinant by its leverage, so the first of least leverage goes.
    One that the rank depends on has a leverage of 1, the most there is. A level that has lost
    points gains leverage, which keeps the rest balanced.
    """
    count, rank = basis.shape
    leverage = np.square(basis).sum(axis=1)
    inverse = np.eye(rank)  # of the information matrix of the points that are left
    dropped, determinant, score = [], 0.0, 0.0
    for _ in range(count - rank):
        index = int(np.argmax(leverage <= leverage.min() + TIE))
        dropped.append(index)
        determinant += log(1 - leverage[index])
        score += determinant
        change = inverse @ basis[index] / sqrt(1 - leverage[index])  # Sherman and Morrison
        inverse += np.outer(change, change)
        leverage += np.square(basis @ change)
        leverage[index] = np.inf
    return dropped, score


def _cells(points: Sequence[Point], terms: Sequence[Term]) -> np.ndarray:
    """A column of 0 and 1 for each cell of each term. An empty cell has none."""
    columns: dict[Hashable, int] = {}
    marks = [
        [columns.setdefault((term, *map(point.get, term)), len(columns)) for term in terms]
        for point in points
    ]
    matrix = np.zeros((len(points), len(columns)))
    np.put_along_axis(matrix, np.array(marks, int), 1, axis=1)
    return matrix


def _basis(matrix: np.ndarray) -> np.ndarray:
    """An orthonormal basis of the columns, so that the levels' coding cannot affect a design."""
    vectors, values, _ = np.linalg.svd(matrix, full_matrices=False)
    return vectors[:, values > 1e-9 * values[0]]
