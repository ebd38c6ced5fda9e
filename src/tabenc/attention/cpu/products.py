"""Matrix products, by the library that is fastest on this processor.

Where MKL leaves AVX-512 unused, wide layers go to oneDNN. That builds and keeps a kernel for each
shape, so small products go to NumPy's OpenBLAS.
"""

from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from tabenc.core import processor
from tabenc.encoding.coordinates import Array

AVX512_KERNELS = ["SkylakeX", "Cooperlake", "SapphireRapids"]
OLDEST_OPENBLAS = (0, 3, 31)  # some older ones go wrong on recent AMD processors
BLOCK, SMALL_WEIGHT, SMALL_PRODUCT = 16, 2**14, 10**6  # rows, numbers, and multiplications

_matmul = np.errstate(all="ignore")(np.matmul)  # a run that diverges is noticed by its loss


def as_array(states: Tensor) -> Array:
    """The same memory, in the library that will multiply it. It has no gradient."""
    return states.numpy() if _suits_numpy(states) else states


def as_tensor(array: Array) -> Tensor:
    return array if isinstance(array, Tensor) else torch.from_numpy(array)


def operand(view: Array) -> Array:
    """A strided view, ready for several products. NumPy reads one where it lies."""
    return view.contiguous() if isinstance(view, Tensor) else view


def pair_products(left: Array, right: Array, scale: float) -> Tensor:
    """`scale * left @ right.mT`"""
    if isinstance(left, Tensor):
        return left @ (right * scale).mT
    # OpenBLAS has kernels for small matrices, unless the second alone is transposed.
    return torch.from_numpy(_matmul(left, np.multiply(right.mT, scale, order="C"), order="C"))


def product_into(out: Array, left: Array, right: Array) -> None:
    if isinstance(left, Tensor):
        out.copy_(left @ right)
    else:
        _matmul(left, right, out)


def by_blocks(rows: Array, weight: Array) -> Array:
    """`rows @ weight`. A few rows at a time suit OpenBLAS's kernels for small matrices."""
    if isinstance(rows, Tensor) or len(rows) % BLOCK or weight.size > SMALL_WEIGHT:
        return rows @ weight
    blocks = rows.reshape(-1, BLOCK, len(weight)) @ np.ascontiguousarray(weight)
    return blocks.reshape(len(rows), -1)


def add_outer_products(total: Array, left: Array, right: Array) -> None:
    """`total += left.T @ right`, in pieces that suit the same kernels."""
    in_pieces = isinstance(total, np.ndarray) and total.size <= SMALL_WEIGHT
    rows = SMALL_PRODUCT // total.size if in_pieces else len(left)
    for start in range(0, len(left), rows):
        total += left[start : start + rows].T @ right[start : start + rows]


def column_sums(rows: Array) -> Array:
    return rows.sum(0) if isinstance(rows, Tensor) else np.ones(len(rows), rows.dtype) @ rows


def linear(states: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """`torch.nn.functional.linear` of a matrix. In bf16, torch itself turns to oneDNN."""
    fp32 = states.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    if fp32 and processor.outruns_mkl():
        if min(weight.shape) >= processor.WIDE and torch.backends.mkldnn.is_available():
            return _OneDnnLinear.apply(states, weight, bias)
        if _suits_numpy(states):
            return _NumPyLinear.apply(states, weight, bias)
    return functional.linear(states, weight, bias)


def _suits_numpy(states: Tensor) -> bool:
    """Not with several threads, since those of the two libraries would spin against each other."""
    plain = states.dtype == torch.float32 and torch.get_num_threads() == 1
    return plain and processor.outruns_mkl() and _take_openblas()


@cache
def _take_openblas() -> bool:
    """Whether NumPy has a recent OpenBLAS that uses AVX-512. If so, it is left with one thread."""
    from threadpoolctl import ThreadpoolController

    version = np.show_config("dicts")["Build Dependencies"]["blas"].get("version", "")
    own = ThreadpoolController().select(version=version).select(architecture=AVX512_KERNELS)
    if not own or tuple(map(int, version.split(".")[:3])) < OLDEST_OPENBLAS:
        return False
    own.limit(limits=1)
    return True


class _NumPyLinear(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, states: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        context.save_for_backward(states, weight)
        return torch.from_numpy(_matmul(states.numpy(), weight.numpy().T)).add_(bias)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        states, weight, of_output = (x.numpy() for x in (*context.saved_tensors, gradient))
        of_states, of_weight = _matmul(of_output, weight), _matmul(of_output.T, states)
        return torch.from_numpy(of_states), torch.from_numpy(of_weight), gradient.sum(0)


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
