"""Attention dropout that needs no n × n state.

Each query and each key draws one word from torch's generator, and a pair's fate is a hash of its
two words. The backward pass can then repeat the forward pass's choices, in any order.
"""

import torch
from torch import Tensor

# The two odd multipliers of MurmurHash3's finaliser, as signed 32-bit integers.
MIX = (0x85EBCA6B - 2**32, 0xC2B2AE35 - 2**32)


def draw_words(batch: int, tokens: int, heads: int, device: torch.device) -> Tensor:
    """Words of shape (batch, tokens, heads, 2): each token's as a query, then as a key."""
    shape = (batch, tokens, heads, 2)
    return torch.randint(-(2**31), 2**31, shape, dtype=torch.int32, device=device)


def threshold(dropout: float) -> int:
    """The share `dropout` of all hashes lies below this."""
    return min(round(dropout * 2**32), 2**32 - 1) - 2**31


def gain(dropout: float) -> float:
    """The factor by which the weights that are kept are scaled."""
    return 1 / (1 - dropout) if dropout < 1 else 0.0


def dropped(query_words: Tensor, key_words: Tensor, dropout: float) -> Tensor:
    """Which pairs are dropped. The words broadcast against each other."""
    mixed = (query_words ^ key_words).mul_(MIX[0])
    mixed ^= (mixed >> 16).bitwise_and_(0xFFFF)
    return mixed.mul_(MIX[1]) < threshold(dropout)
