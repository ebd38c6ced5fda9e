"""Choose the attention kernel for a batch."""

from functools import cache
from importlib.util import find_spec
from typing import Literal, Protocol

import torch
from torch import Tensor

from tabenc.attention.cpu.blockwise import BlockwiseAttention
from tabenc.attention.cpu.matching import MatchingAttention
from tabenc.attention.dense import DenseAttention
from tabenc.attention.split import can_split, split
from tabenc.core import cards
from tabenc.core.compiler import has_c_compiler
from tabenc.encoding.coordinates import Coordinates
from tabenc.encoding.masks import MASKS, everything
from tabenc.encoding.relations import PAPER_RELATIONS, Relations

Kernel = Literal["auto", "dense", "sparse"]
HAS_TRITON = find_spec("triton") is not None

# Below this many tokens, the sparse PyTorch path is not faster in both passes.
SHORTEST_ON_CPU = 640
LONG_ON_GPU = 2048  # below this many tokens, the Triton kernels can be faster only with a bias
# What the PyTorch path costs on a CPU, where a pair in dense attention with no bias costs 1.
TOKEN_COST, PAIR_COST = 500, 3  # per token in each part of the mask, and per pair in a block
CALL_COST = 2 * 10**6  # a fixed cost per call, which is divided among the heads
UNFUSED_DENSE_COST = 2  # with a bias or dropout, a CPU builds a number for every score
# From these lengths on, sparse attention is chosen to save memory once a dense layer would hold
# more than MOST_SCORES numbers. Without a bias or dropout the heads share one mask, which stays
# small beside the model's activations up to LONG_IF_PLAIN tokens.
LONG_IF_PLAIN, LONG, MOST_SCORES = 8192, 1024, 2**27
# What one layer of dense attention needs on a GPU for a pair of tokens, with copies and gradients.
MASK_BYTES, RELATION_BYTES, HEAD_BYTES = 12, 80, 16  # the last two with B1
# The share of a GPU's memory in which each layer may keep its bias for the backward pass.
KEPT_SHARE = 1 / 64


class Attention(Protocol):
    def __call__(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        bias: Tensor | None,
        dropout: float,
        scale: float,
    ) -> Tensor: ...


def is_dense(
    mask: str,
    biased: bool,
    batch: int,
    tokens: int,
    heads: int,
    device: torch.device | str,
    kernel: Kernel = "auto",
    dropping: bool = False,
    causal: bool = False,
    relations: Relations = PAPER_RELATIONS,
) -> bool:
    """Whether every batch of this shape takes the dense path. On a CPU, some others do too."""
    is_users = relations is not PAPER_RELATIONS and not relations.parts
    if kernel == "dense" or not can_split(mask) or is_users:
        return True
    if kernel == "sparse":
        return False
    unmasked = everything in MASKS[mask] and not biased
    if torch.device(device).type == "cpu":
        return tokens < SHORTEST_ON_CPU or (unmasked and not dropping)
    if unmasked:
        return True
    if _may_use_triton(device, kernel, causal, relations) and (
        tokens >= LONG_ON_GPU or (biased and triton_by_default(device, "sparse when short"))
    ):
        return False
    # The PyTorch path is slow on a GPU, and serves only where dense attention cannot fit.
    pair = MASK_BYTES + (RELATION_BYTES + heads * HEAD_BYTES) * biased
    return pair * batch * tokens**2 < _memory(device) / 2


def keeps_bias(
    biased: bool, batch: int, tokens: int, heads: int, device: torch.device | str
) -> bool:
    """Whether each layer of dense attention has room to keep its n × n bias for the gradient."""
    if not biased or torch.device(device).type == "cpu":
        return True
    return 4 * batch * heads * tokens**2 <= KEPT_SHARE * _memory(device)


def can_capture(
    mask: str,
    biased: bool,
    batch: int,
    tokens: int,
    heads: int,
    device: torch.device | str,
    kernel: Kernel = "auto",
    causal: bool = False,
    relations: Relations = PAPER_RELATIONS,
) -> bool:
    """Whether, after one ordinary call, set-up and attention can be captured in a CUDA graph."""
    if is_dense(mask, biased, batch, tokens, heads, device, kernel, False, causal, relations):
        # Recomputing the bias saves the random state, which a graph cannot capture.
        return keeps_bias(biased, batch, tokens, heads, device)
    return _may_use_triton(device, kernel, causal, relations)


def _may_use_triton(
    device: torch.device | str, kernel: Kernel, causal: bool, relations: Relations
) -> bool:
    """Whether the Triton kernels may be used. They know no causal mask, and only B1's relations."""
    if causal or relations is not PAPER_RELATIONS:
        return False
    return has_kernels(device) and (kernel == "sparse" or triton_by_default(device))


@cache
def triton_by_default(device: torch.device | str, use: cards.FastPath = "sparse") -> bool:
    """Whether the kernels have passed the self-test for that use, on this kind of card."""
    return cards.has_passed(torch.cuda.get_device_name(device), use)


def _memory(device: torch.device | str) -> int:
    return torch.cuda.get_device_properties(device).total_memory


def has_kernels(device: torch.device | str) -> bool:
    """Whether the Triton kernels can run. Their bf16 needs an NVIDIA GPU no older than Ampere."""
    if torch.device(device).type != "cuda" or not HAS_TRITON or torch.version.hip:
        return False
    return torch.cuda.get_device_capability(device) >= (8, 0) and has_c_compiler()


def attention_for(
    coordinates: Coordinates,
    mask: str,
    biased: bool,
    heads: int,
    kernel: Kernel = "auto",
    dropping: bool = False,
    causal: bool = False,
    relations: Relations = PAPER_RELATIONS,
) -> Attention:
    """Prepare, once, what every layer needs to attend within this batch's inputs.

    `dropping` says whether they will apply dropout, which only bears on the choice.
    """
    (batch, tokens), device = coordinates.role.shape, coordinates.role.device
    if is_dense(mask, biased, batch, tokens, heads, device, kernel, dropping, causal, relations):
        keep = keeps_bias(biased, batch, tokens, heads, device)
        return DenseAttention(coordinates, mask, biased, None, keep, causal, relations)
    if _may_use_triton(device, kernel, causal, relations):
        from tabenc.attention.triton.attention import FusedAttention

        return FusedAttention(coordinates, mask)
    sparse = (
        MatchingAttention(coordinates, mask, heads, causal, relations)
        if relations.parts
        else BlockwiseAttention(coordinates, mask, heads, causal)
    )
    if kernel == "sparse" or device.type != "cpu":
        return sparse
    plain = not (biased or dropping)  # then SDPA holds only the mask, which the heads share
    long, copies = (LONG_IF_PLAIN, 1) if plain else (LONG, heads)
    too_large = tokens >= long and batch * copies * tokens**2 > MOST_SCORES
    groups, blocks = sparse.work(plain)
    sparse_cost = (
        CALL_COST / heads
        + TOKEN_COST * len(split(mask).parts) * batch * tokens
        + PAIR_COST * sum(block.queries.size * len(block.keys) for block in blocks)
        + sum(len(group) ** 2 for group in groups)
    )
    if too_large or sparse_cost < batch * tokens**2 * (1 if plain else UNFUSED_DENSE_COST):
        return sparse
    return DenseAttention(coordinates, mask, biased, causal=causal, relations=relations)
