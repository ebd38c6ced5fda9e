"""The GPU memory that the paper's largest batch needs in fp32, traced with no GPU.

    python tools/trace_memory.py

A real step runs on meta tensors, which have sizes and no numbers. Attention and dropout go through
the operators that a GPU uses. It counts tensors, and so not what the allocator wastes, the kernels'
workspaces or CUDA itself: `USABLE_GIB` leaves room for those.
"""

import weakref
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest import mock

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from transformers import BartConfig, BartForConditionalGeneration

from tabenc.attention import choose, dense
from tabenc.config.run import WORDS, Model, Recipe
from tabenc.encoding.grid import Encoding
from tabenc.models.backbones import encoder_decoder
from tabenc.models.backbones.bart import TableBart
from tabenc.selftest.memory import largest_parts
from tabenc.selftest.subject import BART_BASE
from tabenc.tokens.reader import Reader
from tabenc.training import step as steps

CARD_GIB, USABLE_GIB = 14.6, 12.5  # what torch sees of a 16 GB T4, and less 2.1 for the rest


class Peak(TorchDispatchMode):
    """The most bytes that the tensors made under it have held at one time."""

    def __init__(self) -> None:
        super().__init__()
        self.held = self.most = 0
        self.known: weakref.WeakSet[Any] = weakref.WeakSet()

    def __torch_dispatch__(self, operator: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = operator(*args, **kwargs or {})
        for tensor in tree_leaves(result):
            if isinstance(tensor, Tensor) and tensor.is_meta:
                self.count(tensor.untyped_storage())
        return result

    def count(self, memory: Any) -> None:
        if memory not in self.known:
            self.known.add(memory)
            self.held += memory.nbytes()
            self.most = max(self.most, self.held)
            weakref.finalize(memory, self._free, memory.nbytes())

    def _free(self, size: int) -> None:
        self.held -= size


def _attend(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor,
    dropout_p: float = 0,
    scale: float | None = None,
    **_: Any,
) -> Tensor:
    if attn_mask.dtype == torch.bool:
        attn_mask = torch.where(attn_mask, 0.0, -torch.inf)
    bias = attn_mask.expand(*query.shape[:3], key.shape[2])
    efficient = torch.ops.aten._scaled_dot_product_efficient_attention
    return efficient(query, key, value, bias, True, dropout_p, scale=scale)[0]


def _drop(states: Tensor, p: float, training: bool = True, *_: Any) -> Tensor:
    return torch.native_dropout(states, p, training)[0]


@contextmanager
def _as_on_a_gpu() -> Iterator[None]:
    with ExitStack() as patches:
        for module in (dense, encoder_decoder, torch.nn.functional):
            patches.enter_context(
                mock.patch.object(module, "scaled_dot_product_attention", _attend)
            )
        patches.enter_context(mock.patch.object(torch.nn.functional, "dropout", _drop))
        patches.enter_context(mock.patch.object(choose, "_memory", lambda _: CARD_GIB * 2**30))
        patches.enter_context(mock.patch.object(steps, "arithmetic", lambda *_: ExitStack()))
        patches.enter_context(mock.patch.object(torch, "is_autocast_enabled", lambda *_: False))
        yield


def training_gib(bias: str) -> float:
    """Of a step at the default `batch_tokens`, with the weights and the optimiser's two moments."""
    reader = Reader.load(Encoding.parse(f"T2-M1-TPE-{bias}-E1"), Model(tokenizer=WORDS))
    with torch.device("meta"):
        model = TableBart(BartForConditionalGeneration(BartConfig.from_dict(BART_BASE)), reader)
    with mock.patch.object(torch.optim, "AdamW"):  # its fused update needs no memory but its state
        step = steps.TrainingStep(model.train(), Recipe())
    with _as_on_a_gpu(), Peak() as peak:
        state = [torch.empty_like(weight) for weight in model.parameters() for _ in range(2)]
        for weight in [*model.parameters(), *state]:
            peak.count(weight.untyped_storage())
        for part in largest_parts():
            step._learn(part)
    return peak.most / 2**30


if __name__ == "__main__":
    for level in ("B0", "B1"):
        print(f"{level}: {training_gib(level):.1f} GiB, of {USABLE_GIB} that a 16 GB card can use")
