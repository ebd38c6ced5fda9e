"""A decoder-only model's attention: the mask within an input, and an answer that sees all of it."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention

from tabenc.attention.choose import Attention
from tabenc.attention.packing import Packing

SHORT = 128  # tokens


class PrefixAttention:
    """Built once for a batch whose padded inputs are followed by their padded answers.

    `within` is the attention of the inputs, which never see an answer. An answer's token sees its
    whole input and the answer so far, with no bias, as an encoder-decoder's does.
    """

    def __init__(
        self,
        within: Attention,
        biases: Sequence[Tensor | None],
        is_token: Tensor,
        packing: Packing,
        cache: Any = None,
    ) -> None:
        self.within, self.biases, self.packing, self.cache = within, biases, packing, cache
        batch, self.width = is_token.shape
        length = packing.shape[1] - self.width
        so_far = is_token.new_ones(batch, length, length).tril()
        self.seen = torch.cat([is_token[:, None].expand(-1, length, -1), so_far], dim=-1)[:, None]

    def __call__(
        self, layer: int, query: Tensor, key: Tensor, value: Tensor, dropout: float, scale: float
    ) -> Tensor:
        """Takes packed (batch, heads, tokens, width), and returns (batch, tokens, heads, width)."""
        query, key, value = map(self.packing.unpack_heads, (query, key, value))
        if self.cache is not None:
            self.cache.update(key, value, layer)
        if (sharing := query.shape[1] // key.shape[1]) > 1:  # heads, for each key and value
            key, value = (x.repeat_interleave(sharing, dim=1) for x in (key, value))
        q, k, v = (x[:, :, : self.width] for x in (query, key, value))
        with _faster_kernel(query):
            found = self.within(q, k, v, self.biases[layer], dropout, scale).transpose(1, 2)
            if query.shape[2] > self.width:
                asking = query[:, :, self.width :]
                answers = scaled_dot_product_attention(
                    asking, key, value, self.seen, dropout, scale=scale
                )
                found = torch.cat([found, answers.transpose(1, 2)], dim=1)
        return self.packing.pack(found)


def _faster_kernel(query: Tensor) -> AbstractContextManager[None]:
    """SDPA's plain kernel where the gradient of its fused one takes several times as long."""
    learns_in_bf16 = query.requires_grad and query.dtype == torch.bfloat16
    plain = query.is_cpu and learns_in_bf16 and query.shape[2] <= SHORT
    return sdpa_kernel(SDPBackend.MATH) if plain else nullcontext()


def attend_to_cache(
    query: Tensor,
    inputs: tuple[Tensor, Tensor],
    is_token: Tensor,
    answers: tuple[Tensor, Tensor],
    scale: float,
) -> Tensor:
    """The output for each beam's newest token, as (beams, 1, heads, width).

    `inputs` are the keys and values of each example, and `answers` those of each of its beams.
    """
    beams, heads, _, width = query.shape
    examples, groups, tokens, _ = inputs[0].shape
    query = query.reshape(examples, -1, groups, heads // groups, width) * scale
    keys, values = (x.unflatten(0, (examples, -1)) for x in answers)
    scores = torch.einsum("ebghw,egtw->ebght", query, inputs[0])
    scores = scores.masked_fill(~is_token[:, None, None, None], -torch.inf)
    weights = torch.cat([scores, query @ keys.mT], dim=-1).softmax(-1)
    found = torch.einsum("ebght,egtw->ebghw", weights[..., :tokens], inputs[1])
    # A GPU would compile a Triton kernel for a matrix product over a single token.
    product = torch.mul if values.shape[-2] == 1 else torch.matmul
    own = product(weights[..., tokens:].to(values.dtype), values)
    return (found + own).reshape(beams, 1, heads, width)
