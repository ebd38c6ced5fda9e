"""Dense attention over packed tokens: a batch's examples one after another, with no padding.

Neighbours of like length are padded to each other and attend as batched products. On a CPU that
beats SDPA, whose fused kernel spends most of a short input's time between its small products, and
takes no dropout or learnt bias. The gradient is written out, since in a small model autograd's
records of these steps would cost more than the steps.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from tabenc.attention.cpu.dropping import Dropout
from tabenc.attention.cpu.products import as_array, operand, pair_products, product_into
from tabenc.encoding.coordinates import Array

MOST_PADDING, MOST_SCORES = 10_000, 2**18  # in a group, which should fit the processor's cache
LONGEST_KEPT = 96  # keys. The weights of more are computed again for the gradient, to save memory


class Group(NamedTuple):
    examples: slice
    queries: int  # of its longest example
    keys: int


class PackedAttention:
    """Built once for a batch, and called by every layer.

    `queries` and `keys` hold each example's length; with no `keys` it is self-attention. `pairs`
    gives a group an array that broadcasts to (examples, queries, keys): booleans for the visible
    pairs, or each pair's place in the bias, which is one past its end for a hidden pair.
    """

    def __init__(
        self,
        queries: np.ndarray,
        keys: np.ndarray | None,
        heads: int,
        pairs: Callable[[Group], np.ndarray],
    ) -> None:
        self.heads = heads
        groups = list(
            _groups(queries.tolist(), (queries if keys is None else keys).tolist(), heads)
        )
        self.own = Layout(queries, [(one.examples, one.queries) for one in groups], heads)
        self.inputs = [(self.own, 3)]  # each with the parts that lie side by side in it
        if keys is not None:
            other = Layout(keys, [(one.examples, one.keys) for one in groups], heads)
            self.inputs = [(other, 2), (self.own, 1)]
        hidden = np.array([-np.inf, 0], np.float32)
        self.pairs = [
            torch.from_numpy(hidden.take(found) if found.dtype == bool else found.astype(np.int64))
            for found in map(pairs, groups)
        ]

    def __call__(self, projected: Sequence[Tensor], bias: Tensor | None, dropout: float) -> Tensor:
        """The output, of shape (tokens, width). `bias` is (heads or 1, relations).

        `projected` is one tensor with keys, values and queries side by side, or for attention
        over other tokens, such a tensor of their keys and values and then the queries.
        """
        return _Attend.apply(self, bias, dropout, *projected)

    def split(self, rows: Sequence[Tensor]) -> Iterator[list[Array]]:
        """Each group's keys, values and queries, as views of the inputs' padded rows."""
        blocks = [
            layout.blocks(some, parts)
            for (layout, parts), some in zip(self.inputs, rows, strict=True)
        ]
        return ([one for block in parts for one in block] for parts in zip(*blocks, strict=True))


def _weights(query: Array, key: Array, pairs: Tensor, table: Tensor | None) -> Tensor:
    """The softmax of the scores."""
    if table is not None:
        pairs = table.index_select(1, pairs.flatten()).view(-1, *pairs.shape)
    scores = pair_products(query, key, query.shape[-1] ** -0.5)
    if scores.dtype == torch.bfloat16:  # which would round a small bias away
        scores = scores.float()
    return scores.add_(pairs).softmax(-1)


def _groups(queries: list[int], keys: list[int], heads: int) -> Iterator[Group]:
    """Runs of neighbours. Each ends before it would hold too many scores, or too many wasted."""
    start, rows, longest, total = 0, queries[0], keys[0], keys[0]
    for end in range(1, len(keys)):
        taller, wider, total = max(rows, queries[end]), max(longest, keys[end]), total + keys[end]
        scores = heads * taller * wider * (end + 1 - start)
        if scores > min(MOST_SCORES, heads * taller * total + MOST_PADDING):
            yield Group(slice(start, end), rows, longest)
            start, taller, wider, total = end, queries[end], keys[end], keys[end]
        rows, longest = taller, wider
    yield Group(slice(start, len(keys)), rows, longest)


class Layout:
    """Where packed tokens go when each group is padded."""

    def __init__(self, lengths: np.ndarray, groups: list[tuple[slice, int]], heads: int) -> None:
        self.heads = heads
        self.shapes = [(examples.stop - examples.start, length) for examples, length in groups]
        counts, longest = zip(*self.shapes, strict=True)
        padded = np.repeat(longest, counts)
        self.is_token = (np.arange(max(longest)) < lengths[:, None])[
            np.arange(max(longest)) < padded[:, None]
        ]
        self.source = torch.from_numpy(self.is_token.cumsum() - 1)  # padding repeats a token
        self.slots = torch.from_numpy(self.is_token.nonzero()[0])

    @cached_property
    def padding(self) -> Tensor:
        return torch.from_numpy((~self.is_token).nonzero()[0])

    def padded(self, states: Tensor) -> Tensor:
        return states.index_select(0, self.source)

    def blocks(self, rows: Tensor, parts: int = 1) -> Iterator[Array]:
        """For each group, a view of shape (parts, heads, examples, length, width)."""
        array, start = as_array(rows), 0
        for count, length in self.shapes:
            block = array[start : (start := start + count * length)]
            block = block.reshape(count, length, parts, self.heads, -1)
            yield block.swapaxes(0, 2).swapaxes(1, 3)

    def packed(self, rows: Tensor) -> Tensor:
        return rows.index_select(0, self.slots)


class Attended:
    """One layer's `output`, and what its gradient needs. It takes a call's arguments."""

    def __init__(
        self, plan: PackedAttention, bias: Tensor | None, rate: float, *projected: Tensor
    ) -> None:
        self.plan, self.groups = plan, []
        self.table = None if bias is None else pad(bias, (0, 1), value=-torch.inf)
        rows = [layout.padded(x) for (layout, _), x in zip(plan.inputs, projected, strict=True)]
        self.shapes = [some.shape for some in rows]
        output = rows[-1].new_empty(len(rows[-1]), rows[-1].shape[1] // plan.inputs[-1][1])
        for views, (out,), pairs in zip(
            plan.split(rows), plan.own.blocks(output), plan.pairs, strict=True
        ):
            key, value, query = map(operand, views)
            weights = _weights(query, key, pairs, self.table)
            dropout = Dropout(weights.shape, rate)
            product_into(out, as_array(dropout(_as(output.dtype, weights))), value)
            kept = weights if key.shape[-2] <= LONGEST_KEPT else None
            self.groups.append((key, value, query, kept, dropout))
        self.output = plan.own.packed(output)

    def gradients(self, of_output: Tensor) -> tuple[Tensor | None, list[Tensor]]:
        """Those of each head's bias, and of the projected tensors."""
        plan, table, dtype = self.plan, self.table, of_output.dtype
        of_output = plan.own.padded(of_output).index_fill_(0, plan.own.padding, 0)
        of_rows = [of_output.new_empty(shape) for shape in self.shapes]
        of_table = None if table is None else table.new_zeros(plan.heads, table.shape[1])
        for (key, value, query, kept, dropout), (of_out,), wanted, pairs in zip(
            self.groups, plan.own.blocks(of_output), plan.split(of_rows), plan.pairs, strict=True
        ):
            (of_key, of_value, of_query), of_out = wanted, operand(of_out)
            scale = query.shape[-1] ** -0.5
            weights = _weights(query, key, pairs, table) if kept is None else kept
            product_into(of_value, as_array(dropout(_as(dtype, weights))).mT, of_out)
            of_weights = _as(weights.dtype, dropout(pair_products(of_out, value, scale)))
            of_products = of_weights.mul_(weights)
            of_products.addcmul_(weights, of_products.sum(-1, keepdim=True), value=-1)
            if of_table is not None:
                places = pairs.flatten().expand(plan.heads, -1)
                of_table.scatter_add_(1, places, of_products.view(plan.heads, -1))
            ready = as_array(_as(dtype, of_products))
            product_into(of_query, ready, key)
            product_into(of_key, ready.mT, query)
        of_inputs = [layout.packed(x) for (layout, _), x in zip(plan.inputs, of_rows, strict=True)]
        return None if of_table is None else of_table[:, :-1] / scale, of_inputs


def _as(dtype: torch.dtype, states: Tensor) -> Tensor:
    return states if states.dtype == dtype else states.to(dtype)  # `to` is slow to do nothing


class _Attend(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, *arguments: Any) -> Tensor:
        context.attended = Attended(*arguments)
        return vars(context.attended).pop("output")

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        of_bias, of_inputs = context.attended.gradients(gradient)
        del context.attended
        return None, of_bias, None, *of_inputs  # autograd sums heads that share a bias
