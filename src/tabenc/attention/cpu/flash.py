"""A CPU's flash kernel, on one group of tokens, in order, that all see each other.

SDPA hides the logarithm of each query's total weight, which joins the group to the rest of the
mask, so these call the operators behind it. Tensors are (tokens, heads, width).
"""

import torch
from torch import Tensor


def forward(
    group: Tensor, query: Tensor, key: Tensor, value: Tensor, scale: float, causal: bool
) -> tuple[Tensor, Tensor]:
    """The output within the group, and the logarithms as (tokens, heads, 1)."""
    operator = torch.ops.aten._scaled_dot_product_flash_attention_for_cpu
    out, logs = operator(*(_batch(x[group]) for x in (query, key, value)), 0.0, causal, scale=scale)
    return out[0].transpose(0, 1), logs.permute(2, 1, 0)


def backward(
    group: Tensor,
    d_out: Tensor,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    out: Tensor,
    logs: Tensor,
    scale: float,
    causal: bool,
) -> list[Tensor]:
    """The group's terms of the three gradients. `out` and its `logs` are over the whole mask."""
    operator = torch.ops.aten._scaled_dot_product_flash_attention_for_cpu_backward
    tensors = (_batch(x[group]) for x in (d_out, query, key, value, out))
    gradients = operator(*tensors, _batch(logs)[..., 0], 0.0, causal, scale=scale)
    return [gradient[0].transpose(0, 1) for gradient in gradients]


def _batch(tensor: Tensor) -> Tensor:
    """The tensor in the kernel's layout, in which the numbers of each vector are contiguous."""
    return tensor.contiguous().transpose(0, 1)[None]
