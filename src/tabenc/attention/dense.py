"""Attention through an n × n mask: the reference, and the faster way for short inputs."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention
from torch.utils.checkpoint import checkpoint

from tabenc.attention.bias import MatchingBias, OneHotBias
from tabenc.attention.cpu import dropout as on_cpu
from tabenc.encoding.coordinates import Coordinates
from tabenc.encoding.masks import MASKS, everything, visible
from tabenc.encoding.relations import PAPER_RELATIONS, Relations

# Not cuDNN. Some of its kernels round the dropout rate to sixteenths, and it takes no mask that
# needs a gradient, so B0 and B1 would differ in their dropout. It also plans anew for every shape.
BACKENDS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


class DenseAttention:
    """Built once for a batch, from coordinates of shape (batch, tokens); called by every layer.

    Build it under the autocast of its calls, or each of them converts the mask. `offset`, of
    shape (batch or 1, heads, tokens, tokens), is added to the scores of every call. Without
    `keep_bias`, a call keeps nothing of size n × n, and is computed again for the gradient.
    If `causal`, no token attends to a later one.
    """

    def __init__(
        self,
        coordinates: Coordinates,
        mask: str,
        biased: bool,
        offset: Tensor | None = None,
        keep_bias: bool = True,
        causal: bool = False,
        relations: Relations = PAPER_RELATIONS,
    ) -> None:
        self.keep_bias = keep_bias
        self.offset: Tensor | None = None
        self.with_bias: Callable[[Tensor], Tensor] | None = None
        if causal and everything in MASKS[mask] and not biased and offset is None:
            return  # padding comes last, so SDPA's own causal kernel is exact
        device = coordinates.role.device
        autocast = torch.is_autocast_enabled(device.type)
        dtype = torch.get_autocast_dtype(device.type) if autocast else torch.float32
        seen = visible(mask, *coordinates.pairs())
        if causal:
            order = torch.arange(coordinates.role.shape[-1], device=device)
            seen = seen & (order <= order[:, None])
        if relations.parts:
            self.with_bias = MatchingBias(coordinates, relations, seen, offset)
            return
        if offset is None:
            offset = torch.zeros((), dtype=dtype, device=device)
        self.offset = torch.where(seen[:, None], offset, -torch.inf)
        if biased:
            self.with_bias = OneHotBias(coordinates, relations, self.offset, dtype)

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
        given = query, key, value, bias, dropout, scale
        if self.keep_bias or not torch.is_grad_enabled():
            return self._attend(*given)

        def in_either_pass(*given: Any) -> Tensor:
            with sdpa_kernel(BACKENDS):  # the caller's choice does not reach the backward pass
                return self._attend(*given)

        return checkpoint(in_either_pass, *given, use_reentrant=False)

    def _attend(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        bias: Tensor | None,
        dropout: float,
        scale: float,
    ) -> Tensor:
        if bias is not None:
            assert self.with_bias is not None, "this attention was built without relations"
            offset = self.with_bias(bias.to(query.dtype))
        elif self.offset is not None:
            offset = self.offset.to(query.dtype)
        else:
            return scaled_dot_product_attention(
                query, key, value, dropout_p=dropout, is_causal=True, scale=scale
            )
        if query.is_cpu and (dropout or offset.requires_grad):
            # A CPU's fused kernel takes neither, and SDPA's other one is slower than this.
            scores = (query * scale) @ key.mT
            if scores.dtype == torch.bfloat16:  # which would round a small bias away
                scores = scores.float()
            weights = scores.add_(offset).softmax(-1).to(value.dtype)
            return on_cpu.dropout(weights, dropout) @ value
        return scaled_dot_product_attention(query, key, value, offset, dropout, scale=scale)
