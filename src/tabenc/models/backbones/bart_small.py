"""The layers of a small BART on a CPU, with their gradients written out.

At this size, autograd's records and torch's calls take a third of a step. Each layer here keeps
what its gradient needs from a call, and its `back` takes the gradient of that call's output, adds
to those of its weights, and returns that of its input. Tests hold it to the stock pass.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import gelu

from tabenc.attention.cpu.packed import Attended, PackedAttention
from tabenc.attention.cpu.products import (
    add_outer_products,
    as_array,
    as_tensor,
    by_blocks,
    column_sums,
)
from tabenc.core.processor import WIDE
from tabenc.encoding.coordinates import Array
from tabenc.models.backbones.bart import TableBart
from tabenc.models.backbones.bart_packed import Packed, pack
from tabenc.models.model import TableModel

aten = torch.ops.aten


class SmallBart:
    """Its parameters must lie one after another in memory, and so must their gradients.

    The backward pass adds to those gradients itself, so `torch.autograd.grad` cannot find them.
    """

    @staticmethod
    def suits(model: TableModel, tokens: Tensor) -> bool:
        """Whether it can take this pass of a model from scratch."""
        config = model.backbone.config
        plain = config.d_model < WIDE and not config.dropout and model.precision != "bf16"
        return plain and isinstance(model, TableBart) and model.can_pack(tokens)

    def __init__(self, model: Any) -> None:
        self.model, bart = model, model.backbone
        self.encoder = [
            (_SelfAttention(layer), _FeedForward(layer)) for layer in bart.model.encoder.layers
        ]
        self.decoder = [
            (_SelfAttention(layer), _CrossAttention(layer), _FeedForward(layer))
            for layer in bart.model.decoder.layers
        ]
        self.words, self.of_words = _joined([bart.lm_head.weight])  # a new BART's bias stays zero

    def for_loss(self, tokens: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        batch = pack(self.model, tokens, labels, shared=True)
        logits = _Layers.apply(self, batch, batch.inputs, batch.answers, self.model.structure.bias)
        return logits, batch.labels

    def __call__(self, batch: Packed, memory: Array, states: Array, biases: Tensor | None) -> Array:
        for number, (own, feed) in enumerate(self.encoder):
            bias = None if biases is None else biases[number]
            copies = None if number else batch.copies
            memory = feed(own(batch.within_input, memory, bias, copies))
        for own, cross, feed in self.decoder:
            states = feed(cross(batch.over_input, own(batch.within_answer, states), memory))
        self.last = states
        return states @ self.words.T

    def back(self, of_logits: Array) -> tuple[Array, Array, list[Tensor | None]]:
        """The gradients of the embedded inputs and answers, and of each layer's bias."""
        self.of_words += of_logits.T @ self.last
        of_states, of_memories = of_logits @ self.words, []
        for own, cross, feed in reversed(self.decoder):
            of_states, of_memory = cross.back(feed.back(of_states))
            of_states, _ = own.back(of_states)
            of_memories.append(of_memory)
        of_memory, of_biases = sum(of_memories[:-1], of_memories[-1]), []
        for own, feed in reversed(self.encoder):
            of_memory, of_bias = own.back(feed.back(of_memory))
            of_biases.append(of_bias)
        return of_memory, of_states, of_biases[::-1]


class _Layers(torch.autograd.Function):
    @staticmethod
    @np.errstate(all="ignore")  # a run that diverges is noticed by its loss
    def forward(
        context: Any, layers: SmallBart, batch: Packed, inputs: Tensor, answers: Tensor, biases: Any
    ) -> Tensor:
        context.layers = layers
        return as_tensor(layers(batch, as_array(inputs), as_array(answers), biases)[None])

    @staticmethod
    @np.errstate(all="ignore")
    def backward(context: Any, of_logits: Tensor) -> tuple[Tensor | None, ...]:
        of_inputs, of_answers, of_biases = context.layers.back(as_array(of_logits)[0])
        stacked = None if of_biases[0] is None else torch.stack(of_biases)
        return None, None, as_tensor(of_inputs), as_tensor(of_answers), stacked


def _joined(parameters: Sequence[Tensor]) -> tuple[Array, Array]:
    """Neighbouring parameters as one array, and their gradients as another."""

    def joined(tensors: Sequence[Any]) -> Array:
        first = tensors[0].detach()
        whole = first.as_strided((sum(map(len, tensors)), *first.shape[1:]), first.stride())
        shares = whole.split(list(map(len, tensors)))
        assert [x.data_ptr() for x in shares] == [x.data_ptr() for x in tensors]
        return as_array(whole)

    return joined(parameters), joined([one.grad for one in parameters])


class _Linear:
    """These layers, with their outputs side by side."""

    def __init__(self, *layers: nn.Linear) -> None:
        self.weight, self.of_weight = _joined([layer.weight for layer in layers])
        self.bias, self.of_bias = _joined([layer.bias for layer in layers])

    def __call__(self, states: Array) -> Array:
        self.states = states
        output = by_blocks(states, self.weight.T)
        output += self.bias
        return output

    def back(self, gradient: Array) -> Array:
        add_outer_products(self.of_weight, gradient, self.states)
        self.of_bias += column_sums(gradient)
        del self.states
        return by_blocks(gradient, self.weight)


class _Ending:
    """What ends each part of a layer: a linear layer, the part's own input added, and a norm."""

    def __init__(self, linear: nn.Linear, norm: nn.LayerNorm) -> None:
        self.linear, self.shape, self.epsilon = _Linear(linear), norm.normalized_shape, norm.eps
        self.terms = norm.weight.detach(), norm.bias.detach()
        self.of_terms = [_joined([one])[1] for one in (norm.weight, norm.bias)]

    def __call__(self, inner: Array, states: Array) -> Array:
        total = self.linear(inner)
        total += states
        total = as_tensor(total)
        output, *moments = torch.native_layer_norm(total, self.shape, *self.terms, self.epsilon)
        self.kept = total, self.shape, *moments
        return as_array(output)

    def back(self, gradient: Array) -> tuple[Array, Array]:
        """The gradients of both inputs."""
        found = aten.native_layer_norm_backward.default(
            as_tensor(gradient), *self.kept, *self.terms, [True] * 3
        )
        del self.kept
        of_total, *of_terms = map(as_array, found)
        for total, term in zip(self.of_terms, of_terms, strict=True):
            total += term
        return self.linear.back(of_total), of_total


class _FeedForward:
    def __init__(self, layer: Any) -> None:
        self.first, self.ending = _Linear(layer.fc1), _Ending(layer.fc2, layer.final_layer_norm)

    def __call__(self, states: Array) -> Array:
        self.inner = as_tensor(self.first(states))
        return self.ending(as_array(gelu(self.inner)), states)

    def back(self, gradient: Array) -> Array:
        of_inner, of_states = self.ending.back(gradient)
        of_inner = aten.gelu_backward.default(as_tensor(of_inner), self.inner)
        del self.inner
        of_states += self.first.back(as_array(of_inner))
        return of_states


class _SelfAttention:
    def __init__(self, layer: Any) -> None:
        own = layer.self_attn
        self.project = _Linear(own.k_proj, own.v_proj, own.q_proj)
        self.ending = _Ending(own.out_proj, layer.self_attn_layer_norm)

    def __call__(
        self,
        plan: PackedAttention,
        states: Array,
        bias: Tensor | None = None,
        copies: Tensor | None = None,
    ) -> Array:
        projected, self.copies, self.count = as_tensor(self.project(states)), copies, len(states)
        if copies is not None:
            projected = projected.index_select(0, copies)
            states = as_array(as_tensor(states).index_select(0, copies))
        self.attended = Attended(plan, bias, 0, projected)
        return self.ending(as_array(self.attended.output), states)

    def back(self, gradient: Array) -> tuple[Array, Tensor | None]:
        """The gradients of the states and of the bias."""
        of_output, of_states = self.ending.back(gradient)
        of_bias, (of_projected,) = self.attended.gradients(as_tensor(of_output))
        del self.attended
        if self.copies is not None:
            of_projected = self._sum_copies(of_projected)
            of_states = as_array(self._sum_copies(as_tensor(of_states)))
        of_states += self.project.back(as_array(of_projected))
        return of_states, of_bias

    def _sum_copies(self, gradient: Tensor) -> Tensor:
        return aten.embedding_dense_backward.default(gradient, self.copies, self.count, -1, False)


class _CrossAttention:
    def __init__(self, layer: Any) -> None:
        over = layer.encoder_attn
        self.read, self.ask = _Linear(over.k_proj, over.v_proj), _Linear(over.q_proj)
        self.ending = _Ending(over.out_proj, layer.encoder_attn_layer_norm)

    def __call__(self, plan: PackedAttention, states: Array, memory: Array) -> Array:
        projected = as_tensor(self.read(memory)), as_tensor(self.ask(states))
        self.attended = Attended(plan, None, 0, *projected)
        return self.ending(as_array(self.attended.output), states)

    def back(self, gradient: Array) -> tuple[Array, Array]:
        """The gradients of the states and of the memory."""
        of_output, of_states = self.ending.back(gradient)
        _, (of_read, of_asked) = self.attended.gradients(as_tensor(of_output))
        del self.attended
        of_states += self.ask.back(as_array(of_asked))
        return of_states, self.read.back(as_array(of_read))
