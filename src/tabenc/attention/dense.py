"""Attention through an n × n mask: the reference, and the faster way for short inputs."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention
from torch.utils.checkpoint import checkpoint

from tabenc.encoding.coordinates import Coordinates
from tabenc.encoding.masks import visible
from tabenc.encoding.relations import RELATIONS, relation

# Not cuDNN. Some of its kernels round the dropout rate to sixteenths, and it takes no mask that
# needs a gradient, so B0 and B1 would differ in their dropout. It also plans anew for every shape.
BACKENDS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


class DenseAttention:
    """Built once for a batch, from coordinates of shape (batch, tokens); called by every layer.

    Build it under the autocast of its calls, or each of them converts the mask. `offset`, of
    shape (batch or 1, heads, tokens, tokens), is added to the scores of every call. Without
    `keep_bias`, a call keeps nothing of size n × n, and is computed again for the gradient.
    """

    def __init__(
        self,
        coordinates: Coordinates,
        mask: str,
        biased: bool,
        offset: Tensor | None = None,
        keep_bias: bool = True,
    ) -> None:
        self.keep_bias = keep_bias
        device = coordinates.role.device
        autocast = torch.is_autocast_enabled(device.type)
        dtype = torch.get_autocast_dtype(device.type) if autocast else torch.float32
        queries, keys = coordinates.pairs()
        if offset is None:
            offset = torch.zeros((), dtype=dtype, device=device)
        self.offset = torch.where(visible(mask, queries, keys)[:, None], offset, -torch.inf)
        # A product, not a look-up, whose gradient would scatter millions of terms onto 13 numbers.
        self.one_hot = None
        if biased:
            ids = torch.arange(RELATIONS, device=device)[:, None]
            self.one_hot = (relation(queries, keys).flatten(1)[:, None] == ids).to(dtype)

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
        offset = self.offset.to(query.dtype)
        if bias is not None:
            assert self.one_hot is not None, "this attention was built without relations"
            batch, _, tokens, _ = query.shape
            # Expanded by hand: `@` would transpose and copy the relations, in every layer.
            by_relation = bias.to(query.dtype).expand(batch, -1, -1)
            scores = torch.bmm(by_relation, self.one_hot.to(query.dtype))
            offset = offset + scores.view(batch, -1, tokens, tokens)
        return scaled_dot_product_attention(query, key, value, offset, dropout, scale=scale)
