"""Sparse attention with the relations of BMATCH, which depend on more than a token's place."""

import numpy as np
import torch
from torch import Tensor

from tabenc.attention.bias import counts_to_balance
from tabenc.attention.cpu.blocks import Block
from tabenc.attention.cpu.blockwise import BlockwiseAttention
from tabenc.encoding.coordinates import Coordinates
from tabenc.encoding.relations import Relations

MOST_KEPT = 2**27  # pairs whose relation is kept, in a byte each; any others are compared anew


class MatchingAttention(BlockwiseAttention):
    """A pair's case is its relation. One more case stands for the pairs that a block hides."""

    def __init__(
        self, coordinates: Coordinates, mask: str, heads: int, causal: bool, relations: Relations
    ) -> None:
        super().__init__(coordinates, mask, heads, causal)
        self.tokens = coordinates.each(lambda array: np.append(array.cpu().numpy(), 0))
        self.number, self.hidden_by_place = relations.number, self.hidden
        cases = torch.arange(relations.size + 1, device=self.kind.device)
        self.relations = cases.clamp(max=relations.size - 1)
        self.hidden = (cases == relations.size).expand(len(self.hidden), -1)
        self.size, self.is_balanced = relations.size, "balance" in relations.parts
        self._kept: dict[int, Tensor] = {}
        self._room = MOST_KEPT
        self._divisors: Tensor | None = None

    def cases(self, block: Block, queries: Tensor, keys: Tensor) -> Tensor:
        if (found := self._kept.get(id(block))) is None:
            a = self.tokens.each(lambda array: array[block.queries.T][:, :, None])
            b = self.tokens.each(lambda array: array[block.keys.T][:, None, :])
            found = torch.from_numpy(self.number(a, b).astype(np.uint8)).to(queries.device)
            places = super().cases(block, queries, keys)
            hidden = self.hidden_by_place[block.part].index_select(0, places.flatten())
            found.masked_fill_(hidden.view_as(found), self.size)
            if self.causal:
                found.masked_fill_(keys.T[:, None, :] > queries.T[:, :, None], self.size)
            if found.numel() <= self._room:
                self._kept[id(block)], self._room = found, self._room - found.numel()
        return found.int()

    def balance(self, queries: Tensor, cases: Tensor, dtype: torch.dtype) -> Tensor | None:
        if not self.is_balanced:
            return None
        if self._divisors is None:
            self._divisors = counts_to_balance(self._counts(), self.relations)
        logarithms = self._divisors[queries.T].to(dtype).log2()
        return logarithms.gather(2, cases.long())

    def _counts(self) -> Tensor:
        """How many keys each token sees in each case."""
        counts = torch.zeros((len(self.kind), self.size + 1), device=self.kind.device)
        for block in self.work(plain=False)[1]:
            queries, keys = (torch.tensor(side, device=counts.device) for side in block[1:])
            cases = self.cases(block, queries, keys).long()
            own = counts.new_zeros((*cases.shape[:2], self.size + 1))
            own.scatter_add_(2, cases, counts.new_ones(()).expand_as(cases))
            counts.index_add_(0, queries.T.flatten(), own.flatten(0, 1))
        return counts
