"""Sparse attention in plain PyTorch: a running softmax over blocks, recomputed for the gradient."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from tabenc.attention.cpu import flash
from tabenc.attention.cpu.blocks import Block, cover
from tabenc.attention.dropout import draw_words, dropped, gain
from tabenc.attention.split import ZONES, relation_table, split, zone
from tabenc.encoding.coordinates import Array, Coordinates, Role
from tabenc.encoding.paper_relations import RELATIONS

KINDS = len(Role) * len(ZONES)  # a token's kind is its role and its zone
NO_SCORE = -1e30  # the maximum of no scores; finite, since -inf - -inf is NaN
LOG2_E = math.log2(math.e)  # scores are in base 2, because exp2 is fast at -inf and exp is not


class BlockwiseAttention:
    """Built once for a batch, from coordinates of shape (batch, tokens); called by every layer."""

    def __init__(
        self, coordinates: Coordinates, mask: str, heads: int, causal: bool = False
    ) -> None:
        self.causal = causal  # no token attends to a later one
        device = coordinates.role.device
        on_host = Coordinates(*(array.cpu().numpy() for array in coordinates))
        parts = split(mask)
        self.cover = cover(on_host, parts, heads)
        # An extra padding token fills the unused places of a block.
        kind = on_host.role * len(ZONES) + zone(on_host)
        self.kind, self.row, self.col = (
            torch.tensor(np.append(array, 0), dtype=torch.int32, device=device)
            for array in (kind, on_host.row, on_host.col)
        )
        # A pair's case is its two kinds and whether its row and its column are the same.
        roles, zones = np.divmod(np.arange(KINDS), len(ZONES))
        hidden = np.stack([~part.pairs[roles][:, roles].ravel() for part in parts.parts])
        self.hidden = torch.tensor(hidden, device=device)
        self.relations = torch.tensor(relation_table()[zones][:, zones].ravel(), device=device)

    def __call__(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        bias: Tensor | None,
        dropout: float,
        scale: float,
    ) -> Tensor:
        """Tensors are (batch, heads, tokens, width), and `bias` is (heads or 1, relations)."""
        batch, heads, tokens, width = query.shape
        dtype = torch.promote_types(query.dtype, torch.float32)
        flat = [x.transpose(1, 2).reshape(-1, heads, width).to(dtype) for x in (query, key, value)]
        words = draw_words(batch, tokens, heads, query.device).flatten(0, 1) if dropout else None
        out = _Attend.apply(*flat, bias, words, self, dropout, scale)
        return out[:-1].view(batch, tokens, heads, width).transpose(1, 2).to(query.dtype)

    def work(self, plain: bool) -> tuple[list[Array], list[Block]]:
        """The long groups for the flash kernel, and the blocks for the rest.

        The flash kernel supports neither a bias nor dropout, so it is used only for `plain`
        attention.
        """
        if plain and self.kind.is_cpu:
            return self.cover.long_groups, self.cover.blocks
        return [], self.cover.blocks + self.cover.long_blocks

    def cases(self, block: Block, queries: Tensor, keys: Tensor) -> Tensor:
        """The case of each pair of a block, as (groups, queries, keys)."""
        a, b = queries.T.contiguous()[:, :, None], keys.T.contiguous()[:, None, :]
        cases = self.kind[a] * (4 * KINDS) + self.kind[b] * 4
        return cases.add_(self.row[a] == self.row[b], alpha=2).add_(self.col[a] == self.col[b])

    def balance(self, queries: Tensor, cases: Tensor, dtype: torch.dtype) -> Tensor | None:
        """By how much each score of a block is lowered, in base 2. The paper's have no balance."""
        return None


class _Scored(NamedTuple):
    """A block and its scores. All but the first three start with (groups, heads)."""

    queries: Tensor
    keys: Tensor
    cases: Tensor
    query: Tensor
    key: Tensor
    scores: Tensor
    dropped: Tensor | None


def _take(source: Tensor, tokens: Tensor) -> Tensor:
    """From (all tokens, heads, width) and (tokens, groups) to (groups, heads, tokens, width).

    With tokens outermost in memory, groups and heads form one batch for `@` without a copy.
    """
    rows = source.index_select(0, tokens.flatten().clamp(max=len(source) - 1))
    return rows.unflatten(0, tokens.shape).permute(1, 2, 0, 3)


def _rows(block: Tensor) -> Tensor:
    return block.permute(2, 0, 1, 3).flatten(0, 1)


def _score_blocks(
    blocks: list[Block],
    query: Tensor,
    key: Tensor,
    bias: Tensor | None,
    words: Tensor | None,
    plan: BlockwiseAttention,
    dropout: float,
    scale: float,
) -> Iterator[_Scored]:
    by_relation = query.new_zeros(1, RELATIONS) if bias is None else bias.to(query.dtype) * LOG2_E
    by_case = by_relation[:, plan.relations].masked_fill(plan.hidden[:, None], -torch.inf)
    for block in blocks:
        queries, keys = (torch.tensor(side, device=query.device) for side in block[1:])
        cases = plan.cases(block, queries, keys)
        q, k = _take(query, queries), _take(key, keys)
        offsets = query.new_empty(len(by_relation), cases.numel())
        for head, row in zip(
            by_case[block.part], offsets, strict=True
        ):  # quick only in one dimension
            torch.index_select(head, 0, cases.flatten(), out=row)
        scores = q @ k.mT
        offsets = offsets.unflatten(1, cases.shape).transpose(0, 1)
        torch.add(offsets, scores, alpha=scale * LOG2_E, out=scores)
        if (balance := plan.balance(queries, cases, scores.dtype)) is not None:
            scores -= balance[:, None]
        if plan.causal:
            scores.masked_fill_((keys.T[:, None, :] > queries.T[:, :, None])[:, None], -torch.inf)
        drop = None
        if words is not None:
            a, b = _take(words, queries)[..., :1], _take(words, keys)[..., 1:]
            drop = dropped(a.contiguous(), b.mT.contiguous(), dropout)
        yield _Scored(queries, keys, cases, q, k, scores, drop)


class _Attend(torch.autograd.Function):
    """Attention on tensors of (tokens of the whole batch, heads, width).

    The result has one extra row, for the padding token.
    """

    @staticmethod
    def forward(
        ctx: Any,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        bias: Tensor | None,
        words: Tensor | None,
        *settings: Any,
    ) -> Tensor:
        plan, dropout, scale = ctx.settings = settings
        groups, blocks = ctx.work = plan.work(plain=bias is None and not dropout)
        tokens, heads, width = query.shape
        out = query.new_zeros(tokens + 1, heads, width)
        total = query.new_zeros(tokens + 1, heads, 1)
        top = torch.full_like(total, NO_SCORE)
        with torch.autocast(query.device.type, enabled=False):
            for group in map(torch.from_numpy, groups):  # first, so there is nothing to merge with
                out[group], logs = flash.forward(group, query, key, value, scale, plan.causal)
                top[group], total[group] = logs * LOG2_E, 1
            for block in _score_blocks(blocks, query, key, bias, words, *settings):
                old_top = _take(top, block.queries)
                new_top = torch.maximum(block.scores.amax(-1, keepdim=True), old_top)
                decay = (old_top - new_top).exp2_()
                weights = block.scores.sub_(new_top).exp2_()
                new_total = weights.sum(-1, keepdim=True) + decay * _take(total, block.queries)
                if block.dropped is not None:
                    weights.masked_fill_(block.dropped, 0)
                new_out = _take(out, block.queries).mul_(decay)
                new_out += weights @ _take(value, block.keys)
                for state, new in ((top, new_top), (total, new_total), (out, new_out)):
                    state.index_copy_(0, block.queries.flatten(), _rows(new))
        total.masked_fill_(total == 0, 1)  # padding has seen no key, and yields zeros
        out *= gain(dropout) / total
        ctx.save_for_backward(query, key, value, bias, words, out, top + total.log2())
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor | None, ...]:
        query, key, value, bias, words, out, log_total = ctx.saved_tensors
        (plan, dropout, scale), (groups, blocks) = ctx.settings, ctx.work
        d_query, d_key, d_value = (torch.zeros_like(out) for _ in range(3))
        d_cases = query.new_zeros(query.shape[1], len(plan.relations))
        with torch.autocast(query.device.type, enabled=False):
            # Dropout's scale factor is left out of d_scores, and applied as each gradient is added.
            kept = gain(dropout)
            mean = (out[..., None, :] @ d_out[..., None])[..., 0] * (1 - dropout)
            for group in map(torch.from_numpy, groups):
                given = d_out, query, key, value, out, log_total[group] / LOG2_E, scale
                d_query[group], d_key[group], d_value[group] = flash.backward(
                    group, *given, plan.causal
                )
            for block in _score_blocks(blocks, query, key, bias, words, *ctx.settings):
                queries, keys = block.queries.flatten(), block.keys.flatten()
                weights = block.scores.sub_(_take(log_total, block.queries)).exp2_()
                d_block = _take(d_out, block.queries)
                d_scores = d_block @ _take(value, block.keys).mT
                if block.dropped is not None:
                    d_scores.masked_fill_(block.dropped, 0)
                d_scores.sub_(_take(mean, block.queries)).mul_(weights)
                if block.dropped is not None:
                    weights.masked_fill_(block.dropped, 0)
                _add(d_value, keys, weights.mT @ d_block, kept)
                _add(d_query, queries, d_scores @ block.key, kept * scale)
                _add(d_key, keys, d_scores.mT @ block.query, kept * scale)
                if ctx.needs_input_grad[3]:
                    terms = d_scores.transpose(0, 1).flatten(1)
                    cases = block.cases.flatten().long().expand_as(terms)
                    sums = torch.zeros_like(d_cases).scatter_add_(1, cases, terms)
                    d_cases.add_(sums, alpha=kept)
        d_bias = None
        if ctx.needs_input_grad[3]:
            d_bias = d_cases.new_zeros(len(d_cases), bias.shape[1])
            d_bias = d_bias.index_add_(1, plan.relations, d_cases).sum_to_size(bias.shape)
        return d_query[:-1], d_key[:-1], d_value[:-1], d_bias, None, None, None, None


def _add(gradient: Tensor, tokens: Tensor, block: Tensor, factor: float) -> None:
    rows = _take(gradient, tokens.view(-1, len(block))).add_(block, alpha=factor)
    gradient.index_copy_(0, tokens, _rows(rows))
