"""What this machine's processor is, and its fastest matrix product."""

import re
from functools import cache
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

WIDE = 256  # below this width, bf16 and oneDNN cost more in conversions than they save


@cache
def described(field: str) -> str:
    """What Linux says of the processor, such as its `model name`. Empty on other systems."""
    info = Path("/proc/cpuinfo")
    found = re.search(rf"^{field}\s*: (.*)", info.read_text(), re.M) if info.exists() else None
    return found[1] if found else ""


def has_bfloat16() -> bool:
    return not {"avx512_bf16", "amx_bf16"}.isdisjoint(described("flags").split())


def prefers_onednn() -> bool:
    """Whether torch's default for fp32 products, Intel's MKL, leaves this CPU's AVX-512 unused."""
    amd = described("vendor_id") == "AuthenticAMD"
    return amd and "avx512f" in described("flags").split() and torch.backends.mkldnn.is_available()


def linear(states: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """`torch.nn.functional.linear` of a matrix. In bf16, torch itself turns to oneDNN."""
    fp32 = states.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    if fp32 and min(weight.shape) >= WIDE and prefers_onednn():
        return _OneDnnLinear.apply(states, weight, bias)
    return functional.linear(states, weight, bias)


class _OneDnnLinear(torch.autograd.Function):
    """Left to autograd, the input and the output would each be kept in oneDNN's form as well."""

    @staticmethod
    def forward(context: Any, states: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        context.save_for_backward(states, weight)
        return functional.linear(states.to_mkldnn(), weight, bias).to_dense()

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        states, weight = context.saved_tensors
        of_states, of_weight, of_bias = torch.ops.aten.mkldnn_linear_backward(
            states.to_mkldnn(), gradient.to_mkldnn(), weight, [True] * 3
        )
        return of_states.to_dense(), of_weight, of_bias
