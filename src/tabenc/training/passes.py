"""How a batch is cut into passes through the model, whose gradients add up."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

PASS_TOKENS = 384  # an extra pass is worth taking only if it saves this many tokens of padding
MATCHING_PASS_TOKENS = 144  # on a CPU with BMATCH, where most of the work is on pairs of tokens


class Part(NamedTuple):
    """The examples of one forward and backward pass, which is a part of a batch."""

    tokens: Tensor
    labels: Tensor

    @property
    def size(self) -> int:
        """The number of its input tokens, including padding."""
        return self.tokens[0].numel()

    @classmethod
    def from_arrays(cls, tokens: np.ndarray, labels: np.ndarray) -> "Part":
        return cls(torch.from_numpy(tokens), torch.from_numpy(labels))

    def __reduce__(self) -> tuple[Any, ...]:
        """A loader's worker sends its parts as arrays, through a pipe.

        Tensors would go through /dev/shm and a socket in TMPDIR. The first is tiny in containers,
        and the second hangs the worker if its path is long.
        """
        return self.from_arrays, (self.tokens.numpy(), self.labels.numpy())


def bucket(length: int, least: int, per_doubling: int = 4) -> int:
    """The length, rounded up to one of a few between powers of two, so that few shapes occur."""
    step = max(least, 2 ** (length - 1).bit_length() // (2 * per_doubling))
    return -(-length // step) * step


def least_padding(
    lengths: Sequence[int], most_tokens: int, pass_tokens: int = PASS_TOKENS
) -> Iterator[slice]:
    """The passes that cost least, for inputs of these lengths, the longest first.

    All but the last take a power of two of them, since each shape needs a CUDA graph of its own.
    """
    count = len(lengths)
    best = [(0, 0)] * (count + 1)  # from each input on: the cost, and the size of the first pass
    for start in reversed(range(count)):
        sizes = {min(2**power, count - start) for power in range(1, count.bit_length() + 1)}
        best[start] = min(
            (pass_tokens + size * lengths[start] + best[start + size][0], size)
            for size in [size for size in sizes if size * lengths[start] <= most_tokens] or [1]
        )
    start = 0
    while start < count:
        yield slice(start, start := start + best[start][1])


def within(parts: list[Part], most_tokens: int | None) -> list[Part]:
    """The same examples, with any part halved until it has `most_tokens` or a single example."""
    found = []
    for part in parts:
        if most_tokens is None or part.size <= most_tokens or len(part.labels) == 1:
            found.append(part)
        else:
            halves = zip(part.tokens.chunk(2, dim=1), part.labels.chunk(2), strict=True)
            found += within([Part(*half) for half in halves], most_tokens)
    return found
