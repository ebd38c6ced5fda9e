"""Dropout for a CPU, where torch's own takes a tenth of a step to draw its random numbers."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode

LEVELS = 2**16  # the resolution of the dropout rate, since each number gets 16 random bits


def dropout(states: Tensor, p: float, training: bool = True, inplace: bool = False) -> Tensor:
    """The states after dropout. It takes the arguments of torch's function."""
    dropped = min(round(p * LEVELS), LEVELS - 1)
    if not (training and dropped):
        return states
    # Seeded from torch's generator, whose state is all that a checkpoint needs.
    words = np.random.SFC64(int(torch.randint(2**62, ()))).random_raw(-(-states.numel() // 4))
    kept = torch.from_numpy(words.view(np.uint16)[: states.numel()] >= dropped)
    return (states * kept.view(torch.uint8).view(states.shape)).mul_(LEVELS / (LEVELS - dropped))


class FasterDropout(TorchFunctionMode):
    """Within this context, stock layers get the dropout above in the place of torch's."""

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        return (dropout if function is functional.dropout else function)(*args, **kwargs or {})
