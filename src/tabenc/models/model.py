"""A stock model that is told the structure of its input. Each backbone has a subclass."""

from abc import ABC, abstractmethod
from contextlib import nullcontext
from typing import Any, ClassVar, Protocol

import torch
from torch import Tensor, nn
from torch.nn.attention import sdpa_kernel

from tabenc.attention.choose import Attention, Kernel, attention_for, can_capture
from tabenc.attention.dense import BACKENDS
from tabenc.config.execution import BATCH_TOKENS, Execution, Precision
from tabenc.config.run import Model
from tabenc.encoding.coordinates import Coordinates
from tabenc.encoding.relations import PAPER_RELATIONS
from tabenc.models.adapters import halve_frozen_layers
from tabenc.models.structure import Structure
from tabenc.tokens.reader import Reader

# Of inputs and of all beams' answers, in one batch on a GPU. For bart-base in fp32, their keys and
# values take 2.3 GiB.
DECODING_TOKENS = 2**16


class Writer(Protocol):
    """The answers of one batch while they are decoded, with the keys and values so far."""

    def next_logits(self, written: Tensor) -> Tensor:
        """A row for each beam. `written` has each example's beams side by side; at first, one."""

    def keep(self, beams: Tensor, examples: Tensor) -> None:
        """Go on from these of the last call's beams, which belong to these of its examples."""


class TableModel(nn.Module, ABC):
    """Wherever it takes `tokens`, those are the five planes that `Reader.pad` makes."""

    stock: ClassVar[Any]  # the Transformers class of the backbone
    dropouts: ClassVar[tuple[str, ...]]  # the keys of its config that hold dropout rates

    def __init__(self, backbone: Any, reader: Reader, embedding_std: float) -> None:
        super().__init__()
        self.backbone = backbone
        self.reader = reader
        self.origin: dict[str, Any] | None = None  # of the backbone's weights, if they are frozen
        self.as_it_is = False  # nothing has trained it, so it answers in free text
        self.kernel: Kernel = "auto"
        self.precision: Precision = "auto"
        self.batch_tokens = BATCH_TOKENS
        self.decoding_tokens = DECODING_TOKENS  # it is halved whenever they run out of memory
        self.recomputes = False  # each layer, for its gradient
        self.heads: int = backbone.config.num_attention_heads
        self.structure = Structure(
            reader.encoding,
            backbone.config.hidden_size,
            backbone.config.num_hidden_layers,
            self.heads if reader.settings.bias_per_head else 1,
            embedding_std,
        )

    @classmethod
    def stock_for(cls, config: Any, settings: Model) -> Any:
        """The Transformers class of that config. Raises if it could not follow the settings."""
        return cls.stock

    @abstractmethod
    def forward(self, tokens: Tensor, labels: Tensor) -> Tensor:
        """The logits of each label, given those before it."""

    @abstractmethod
    def writer(self, tokens: Tensor) -> Writer:
        """Read the inputs, and return what decodes their answers."""

    def for_loss(self, tokens: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        """Logits and their labels, in any arrangement: a backbone may leave out the padding."""
        return self(tokens, labels), labels

    def layers_to_compile(self) -> list[nn.Module]:
        return []

    @property
    def device(self) -> torch.device:
        return self.structure.segment.device

    @property
    def causal(self) -> bool:
        return self.reader.settings.prefix == "causal"

    def run_as(self, execution: Execution) -> None:
        self.kernel, self.batch_tokens = execution.attention, execution.batch_tokens
        self.precision, self.recomputes = execution.precision, execution.gradient_checkpointing
        if self.precision == "bf16":
            halve_frozen_layers(self.backbone)
        if self.recomputes:
            # Transformers renamed this method within the versions that are supported.
            enable = getattr(self.backbone, "activation_checkpointing_enable", None)
            # The forward pass's choice of kernels does not reach the backward pass by itself.
            contexts = {"context_fn": lambda: (nullcontext(), sdpa_kernel(BACKENDS))}
            (enable or self.backbone.gradient_checkpointing_enable)(
                {"use_reentrant": False, **contexts}
            )

    def attention(self, coordinates: Coordinates, dropout: float) -> Attention:
        """How every layer attends within these inputs. `dropout` is its rate in training."""
        encoding, dropping = self.reader.encoding, self.training and dropout > 0
        work = coordinates, encoding.M, encoding.biased, self.heads, self.kernel
        return attention_for(*work, dropping, self.causal, encoding.relations)

    def can_capture(self, batch: int, tokens: int) -> bool:
        """Whether a training pass of that shape can be replayed from a CUDA graph."""
        encoding = self.reader.encoding
        kernel = self.kernel if encoding.relations is PAPER_RELATIONS else "dense"
        work = encoding.M, encoding.biased, batch, tokens, self.heads, self.device
        return not self.recomputes and can_capture(*work, kernel, self.causal)
