"""The interface of a model that training, validation, evaluation and saving rely on."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.attention import sdpa_kernel

from tabenc.attention.choose import Attention, Kernel, attention_for, can_capture
from tabenc.attention.cpu.dropout import FasterDropout
from tabenc.attention.dense import BACKENDS
from tabenc.config import zero_shot
from tabenc.config.execution import BATCH_TOKENS, Execution, Precision
from tabenc.config.run import Decoding, Model
from tabenc.core.table import Example
from tabenc.encoding.coordinates import Coordinates, Tokens
from tabenc.models.adapters import cast_frozen_layers_to_bf16
from tabenc.models.structure import Structure
from tabenc.tokens.reader import IGNORED, Input, Reader

# The most tokens in one batch of predictions on a GPU. For bart-base in fp32, their keys and values
# take 2.3 GiB.
MOST_TOKENS_HELD = 2**16


class NotFiniteError(ArithmeticError):
    """The model's output holds NaN."""


class Target(NamedTuple):
    """What a model is trained to give for one example."""

    labels: list[int]
    cut: bool  # they do not give the whole answer


class Prediction(NamedTuple):
    values: list[str]
    cut: bool  # the model ran out of room before its answer ended
    details: dict[str, Any]  # whatever else this kind of model tells, which is stored with it


def coordinates_of(tokens: Tensor) -> Coordinates:
    """The coordinates of a batch, with its words if the reader has given them."""
    coordinates = Coordinates(*tokens[2:5])
    if len(tokens) == len(coordinates) + 2:
        return coordinates
    return Tokens.of(coordinates, *tokens[5:].view(torch.float64))


class TableModel(nn.Module, ABC):
    """A stock backbone that is given the structure of its input.

    A subclass defines one way of answering, such as generating tokens, through `target`, `loss` and
    `predict`. An argument named `tokens` always holds the planes that `Reader.pad` makes.
    """

    stock: ClassVar[Any]  # the Transformers class of the backbone
    dropouts: ClassVar[tuple[str, ...]]  # the keys of its config that hold dropout rates
    stock_options: ClassVar[dict[str, Any]] = {}  # for that class's constructor

    def __init__(self, backbone: Any, reader: Reader, embedding_std: float) -> None:
        super().__init__()
        self.backbone = backbone
        self.reader = reader
        # Where the backbone's weights come from, if they are frozen and so not saved.
        self.origin: dict[str, Any] | None = None
        self.zero_shot = False  # nothing has trained it, so it answers in free text
        self.kernel: Kernel = "auto"
        self.precision: Precision = "auto"
        self.batch_tokens = BATCH_TOKENS
        self.most_tokens_held = MOST_TOKENS_HELD  # halved whenever `predict` runs out of memory
        self.gradient_checkpointing = False  # whether gradient checkpointing is on
        self.heads: int = backbone.config.num_attention_heads
        self.structure = Structure(
            reader.encoding,
            backbone.config.hidden_size,
            backbone.config.num_hidden_layers,
            self.heads if reader.settings.bias_per_head else 1,
            embedding_std,
            reader.settings.bias_scale,
        )

    @classmethod
    def stock_for(cls, config: Any, settings: Model) -> Any:
        """The Transformers class of that config. Raises if it could not follow the settings."""
        return cls.stock

    @classmethod
    def own_weights(cls, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
        """Those of a pretrained model's weights that the stock class takes, under its names."""
        return tensors

    @abstractmethod
    def target(self, example: Example, given: Input) -> Target:
        """The labels that `loss` is given for that example, whose input is `given`."""

    def terms(self, labels: Tensor) -> Tensor:
        """How many terms `loss` sums for these labels. A step's loss is their mean."""
        return (labels != IGNORED).sum()

    @abstractmethod
    def loss(self, tokens: Tensor, labels: Tensor, smoothing: float) -> Tensor:
        """The summed loss of a padded batch's labels, except those that are `IGNORED`."""

    @abstractmethod
    def predict(self, inputs: Sequence[Input], beams: int) -> list[Prediction]:
        """The prediction for each input of one batch."""

    def tokens_held(self, length: int, beams: int) -> int:
        """How many tokens' states `predict` holds in memory, for each input of that length."""
        return length

    def prepare_for_training(self) -> None:
        """Called once before the first step, when the model is on the device that trains it."""

    def layers_to_compile(self) -> list[nn.Module]:
        return []

    @property
    def device(self) -> torch.device:
        return self.structure.segment.device

    @property
    def usual_beams(self) -> int:
        return zero_shot.DECODING["beams"] if self.zero_shot else Decoding().beams

    @property
    def causal(self) -> bool:
        return self.reader.settings.prefix == "causal"

    def run_as(self, execution: Execution) -> None:
        self.kernel, self.batch_tokens = execution.attention, execution.batch_tokens
        self.precision, self.gradient_checkpointing = (
            execution.precision,
            execution.gradient_checkpointing,
        )
        if self.precision == "bf16":
            cast_frozen_layers_to_bf16(self.backbone)
        if self.gradient_checkpointing:
            # Transformers renamed this method within the versions that are supported.
            enable = getattr(self.backbone, "activation_checkpointing_enable", None)
            # A layer must take the same kernels both times that it is computed.
            contexts = {"context_fn": lambda: (self._same_kernels(), self._same_kernels())}
            (enable or self.backbone.gradient_checkpointing_enable)(
                {"use_reentrant": False, **contexts}
            )

    def dropout_kernel(self) -> AbstractContextManager[Any]:
        """The context of a training pass, in which a CPU gets a faster dropout than torch's."""
        drops = any(getattr(self.backbone.config, key, 0) for key in self.dropouts)
        return FasterDropout() if drops and self.structure.segment.is_cpu else nullcontext()

    @contextmanager
    def _same_kernels(self) -> Iterator[None]:
        with sdpa_kernel(BACKENDS), self.dropout_kernel():
            yield

    def attention(self, coordinates: Coordinates, dropout: float) -> Attention:
        """How every layer attends within these inputs. `dropout` is its rate in training."""
        encoding, dropping = self.reader.encoding, self.training and dropout > 0
        work = coordinates, encoding.M, encoding.biased, self.heads, self.kernel
        return attention_for(*work, dropping, self.causal, encoding.relations)

    def can_capture(self, batch: int, tokens: int) -> bool:
        """Whether a training pass of that shape can be replayed from a CUDA graph."""
        encoding = self.reader.encoding
        work = encoding.M, encoding.biased, batch, tokens, self.heads, self.device, self.kernel
        capturable = can_capture(*work, self.causal, encoding.relations)
        return capturable and not self.gradient_checkpointing
