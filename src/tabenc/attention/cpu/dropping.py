"""Dropout for a CPU, where torch's own draws and keeps a float for every number."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

LEVELS = 2**16  # of the rate


class Dropout:
    """One draw of what to drop. It takes 16 random bits for each number, and keeps one byte."""

    def __init__(self, shape: torch.Size, rate: float) -> None:
        dropped, count = min(round(rate * LEVELS), LEVELS - 1), shape.numel()
        self.kept, self.gain = None, LEVELS / (LEVELS - dropped)
        if dropped:
            # Seeded from torch's generator, whose state is all that a checkpoint needs.
            words = np.random.SFC64(int(torch.randint(2**62, ()))).random_raw(-(-count // 4))
            kept = torch.empty(count, dtype=torch.bool)
            np.greater_equal(words.view(np.uint16)[:count], dropped, out=kept.numpy())
            self.kept = kept.view(torch.uint8).view(shape)

    def __call__(self, states: Tensor) -> Tensor:
        if self.kept is None:
            return states
        return self.kept.to(states.dtype).mul_(states).mul_(self.gain)


def drop(states: Tensor, rate: float) -> Tensor:
    """The states after dropout, with a gradient."""
    return _Drop.apply(states, Dropout(states.shape, rate)) if rate * LEVELS >= 1 else states


class _Drop(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, states: Tensor, dropout: Dropout) -> Tensor:
        context.dropout = dropout
        return dropout(states)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        dropout, context.dropout = context.dropout, None  # the graph outlives its backward pass
        return dropout(gradient), None
