"""The Triton kernels as one differentiable function."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from tabenc.attention.split import split
from tabenc.attention.triton import passes
from tabenc.attention.triton.plan import plan_for
from tabenc.encoding.coordinates import Coordinates
from tabenc.encoding.paper_relations import RELATIONS


class FusedAttention:
    """Built once for a batch, from coordinates of shape (batch, tokens); called by every layer.

    Neither waits for the GPU, so after one ordinary call both can be captured in a CUDA graph.
    """

    def __init__(self, coordinates: Coordinates, mask: str) -> None:
        self.mask = mask
        with torch.cuda.device(coordinates.role.get_device()):
            self.plan = plan_for(coordinates, split(mask))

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
        # The kernels check none of this themselves, and would read out of bounds.
        batch, heads, tokens, _ = query.shape
        assert self.plan.slots.shape[1:] == (batch, 4, tokens)
        assert query.shape == key.shape == value.shape and scale > 0
        assert query.dtype == key.dtype == value.dtype != torch.float64
        if bias is not None:
            assert bias.shape in ((1, RELATIONS), (heads, RELATIONS))
            bias = bias.float()
        inputs = query, key, value, bias, *self.plan, self.mask, float(dropout), float(scale)
        if torch.compiler.is_compiling():
            return _forward_operator(*inputs)[0]
        return _Attend.apply(*inputs)


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
    ctx.save_for_backward(*output, *inputs[:-3])
    ctx.settings = inputs[-3:]


def _gradients(
    backward: Callable[..., list[Tensor]], ctx: Any, d_out: Tensor, *_: Tensor
) -> tuple[Tensor | None, ...]:
    gradients = backward(d_out, *ctx.saved_tensors, *ctx.settings)
    return *gradients, *[None] * (11 - len(gradients))


class _Attend(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *inputs: Any) -> Tensor:
        output = passes.forward(*inputs)
        _save(ctx, inputs, output)
        return output[0]

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor | None, ...]:
        return _gradients(passes.backward, ctx, d_out)


# torch.compile needs the passes as custom operators. Other calls bypass the operators, whose
# dispatch takes longer than the kernels do on a short input.
_forward_operator = torch.library.custom_op(
    "tabenc::attend", passes.forward, mutates_args=(), tags=[torch.Tag.nondeterministic_seeded]
)
_backward_operator = torch.library.custom_op(
    "tabenc::attend_backward", passes.backward, mutates_args=()
)
_forward_operator.register_autograd(partial(_gradients, _backward_operator), setup_context=_save)


@_forward_operator.register_fake
def _forward_shapes(query: Tensor, *others: Any) -> tuple[Tensor, Tensor, Tensor]:
    *_, dropout, _ = others
    return passes.forward_results(query, dropout)


@_backward_operator.register_fake
def _backward_shapes(d_out: Tensor, *others: Any) -> list[Tensor]:
    query, _, _, bias = others[3:7]
    gradients = [passes.empty_tokens_first(query) for _ in range(3)]
    return gradients if bias is None else [*gradients, bias.new_empty(bias.shape)]
