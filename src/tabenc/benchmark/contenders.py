"""The implementations of attention that the benchmark compares."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention

from tabenc.attention.choose import Attention, attention_for
from tabenc.attention.dense import DenseAttention
from tabenc.encoding.coordinates import Coordinates
from tabenc.encoding.masks import allowed
from tabenc.encoding.relations import Relations

# The work that is done once for a batch. It is called as `attention_for` is, with no kernel.
SetUp = Callable[..., Attention]


def _sdpa(
    coordinates: Coordinates, mask: str, biased: bool, *_: Any, relations: Relations, **__: Any
) -> Attention:
    return DenseAttention(coordinates, mask, biased, relations=relations)


def _flash(*_: Any, **__: Any) -> Attention:
    def attend(
        query: Tensor, key: Tensor, value: Tensor, bias: Tensor | None, dropout: float, scale: float
    ) -> Tensor:
        # A CPU has no flash kernel with dropout.
        backend = SDPBackend.FLASH_ATTENTION if query.is_cuda or not dropout else SDPBackend.MATH
        with sdpa_kernel(backend):
            return scaled_dot_product_attention(query, key, value, None, dropout, scale=scale)

    return attend


@contextmanager
def allow_flex() -> Iterator[None]:
    """Let FlexAttention compile for any number of shapes, and repeat a backward pass."""
    from torch._dynamo import config as tracing
    from torch._functorch import config as gradients

    limits = {"recompile_limit": 2**16, "accumulated_recompile_limit": 2**16}
    with tracing.patch(limits), gradients.patch(donated_buffer=False):
        yield


@cache
def _compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    # With `fullgraph`, a failure to compile is an error instead of a silent fallback to a slow
    # path.
    return torch.compile(function, dynamic=False, fullgraph=True)


def _flex(coordinates: Coordinates, mask: str, *_: Any, **__: Any) -> Attention:
    from torch.nn.attention.flex_attention import create_block_mask, flex_attention

    # One array, since a mask that reads several makes FlexAttention many times slower.
    codes = (coordinates.row << 8 | coordinates.col << 4 | coordinates.role)[0].int()

    def token(index: Tensor) -> Coordinates:
        code = codes[index]
        return Coordinates(code & 15, code >> 8, code >> 4 & 15)

    def visible(batch: Tensor, head: Tensor, query: Tensor, key: Tensor) -> Tensor:
        return allowed(mask, token(query), token(key))

    tokens = len(codes)
    blocks = _compiled(create_block_mask)(visible, None, None, tokens, tokens, codes.device)
    compiled = _compiled(flex_attention)

    def attend(
        query: Tensor, key: Tensor, value: Tensor, bias: Tensor | None, dropout: float, scale: float
    ) -> Tensor:
        return compiled(query, key, value, block_mask=blocks, scale=scale)

    return attend


CONTENDERS: dict[str, SetUp] = {
    "sdpa": _sdpa,
    "flash": _flash,
    "flex": _flex,
    "tabenc": attention_for,
    "tabenc-sparse": partial(attention_for, kernel="sparse"),
}
