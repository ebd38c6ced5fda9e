"""What dense attention adds to its scores: the mask, and the scalar of each pair's relation.

Each class is built once for a batch. Every layer calls it with its bias: (heads or 1, relations).
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from tabenc.encoding.coordinates import Coordinates
from tabenc.encoding.matching import most_counted
from tabenc.encoding.relations import Relations


def counts_to_balance(counts: Tensor, relations: Tensor) -> Tensor:
    """By how much to divide a key's weight, given how many keys its query sees in each relation."""
    return (counts / most_counted(relations)).clamp(min=1)


class OneHotBias:
    """A matrix product: a look-up's gradient would scatter millions of terms onto 13 numbers."""

    def __init__(
        self, coordinates: Coordinates, relations: Relations, masked: Tensor, dtype: torch.dtype
    ) -> None:
        self.masked, (self.batch, self.tokens) = masked, coordinates.role.shape
        ids = torch.arange(relations.size, device=coordinates.role.device)[:, None]
        self.one_hot = (relations.number(*coordinates.pairs()).flatten(1)[:, None] == ids).to(dtype)

    def __call__(self, bias: Tensor) -> Tensor:
        # Expanded by hand: `@` would transpose and copy the relations, in every layer.
        scores = torch.bmm(bias.expand(self.batch, -1, -1), self.one_hot.to(bias.dtype))
        return self.masked.to(bias.dtype) + scores.view(self.batch, -1, self.tokens, self.tokens)


class MatchingBias:
    """For BMATCH, whose relations are too many to have a plane of pairs each.

    Each query gets its own copy of the scalars, which takes its balance and its gradient. Only the
    relations that the batch has are copied, and one more stands for the pairs that are hidden.
    """

    def __init__(
        self, coordinates: Coordinates, relations: Relations, seen: Tensor, fixed: Tensor | None
    ) -> None:
        self.fixed, hidden = fixed, relations.size
        if seen.is_cpu:  # where NumPy compares pairs several times faster
            numbers = relations.number(*coordinates.each(Tensor.numpy).pairs())
            numbers = np.where(seen.numpy(), numbers, hidden).astype(np.int64)
            occurs = np.bincount(numbers.ravel(), minlength=hidden + 1) > 0
            self.used = torch.from_numpy(np.flatnonzero(occurs))
            self.numbers = torch.from_numpy((occurs.cumsum() - 1).take(numbers))
        else:  # finding those that occur would wait for the GPU
            self.used = torch.arange(hidden + 1, device=seen.device)
            self.numbers = torch.where(seen, relations.number(*coordinates.pairs()), hidden)
        counts = torch.zeros((*self.numbers.shape[:2], len(self.used)), device=seen.device)
        if "balance" in relations.parts:
            counts.scatter_add_(2, self.numbers, counts.new_ones(()).expand_as(self.numbers))
        self.divisors = counts_to_balance(counts, self.used)
        self._logarithms: dict[torch.dtype, Tensor] = {}

    def __call__(self, bias: Tensor) -> Tensor:
        if bias.dtype not in self._logarithms:
            self._logarithms[bias.dtype] = self.divisors.to(bias.dtype).log().to(bias.dtype)
        used = pad(bias, (0, 1), value=-torch.inf).index_select(1, self.used)
        scalars = used[:, None] - self._logarithms[bias.dtype][:, None]
        offsets = scalars.gather(3, self.numbers[:, None].expand(-1, len(bias), -1, -1))
        return offsets if self.fixed is None else offsets + self.fixed.to(bias.dtype)
