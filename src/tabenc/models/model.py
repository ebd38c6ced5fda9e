"""A stock encoder-decoder whose encoder is told the structure of its input."""

import copy
import inspect
from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface, EncoderDecoderCache

from tabenc.attention.choose import Attention, Kernel
from tabenc.config.execution import BATCH_TOKENS, Execution, Precision
from tabenc.encoding.coordinates import Coordinates
from tabenc.models.structure import Structure
from tabenc.tokens.reader import IGNORED, Reader

# Of inputs and of all beams' answers, in one batch on a GPU. For bart-base in fp32, their keys and
# values take 2.3 GiB.
DECODING_TOKENS = 2**16


class Memory(NamedTuple):
    """The encoder's output, and which of it is not padding."""

    states: Tensor
    is_token: Tensor


class TableModel(nn.Module, ABC):
    stock: ClassVar[Any]  # the Transformers class of the backbone
    dropouts: ClassVar[tuple[str, ...]]  # the keys of its config that hold dropout rates

    def __init__(self, backbone: Any, reader: Reader, embedding_std: float) -> None:
        super().__init__()
        self.backbone = backbone
        self.reader = reader
        self.kernel: Kernel = "auto"
        self.precision: Precision = "auto"
        self.batch_tokens = BATCH_TOKENS
        self.decoding_tokens = DECODING_TOKENS  # it is halved whenever they run out of memory
        self.heads: int = backbone.config.num_attention_heads
        self.structure = Structure(
            reader.encoding,
            backbone.config.hidden_size,
            len(self.encoder_layers()),
            self.heads if reader.settings.bias_per_head else 1,
            embedding_std,
        )
        # Transformers renamed this argument within the versions that are supported.
        arguments = inspect.signature(backbone.forward).parameters
        self._cache_argument = "cache" if "cache" in arguments else "past_key_values"

    @abstractmethod
    def encoder_layers(self) -> nn.ModuleList: ...

    @abstractmethod
    def decoder_layers(self) -> nn.ModuleList: ...

    @abstractmethod
    def _embed(
        self, input_ids: Tensor, positions: Tensor, coordinates: Coordinates
    ) -> tuple[Tensor, Attention]:
        """The first layer's input, and how every layer attends."""

    @abstractmethod
    def _encode(self, states: Tensor, layers: Iterable[tuple[nn.Module, dict[str, Any]]]) -> Tensor:
        """Pass the states through each layer, giving it its keyword arguments."""

    @property
    def device(self) -> torch.device:
        return self.structure.segment.device

    def run_as(self, execution: Execution) -> None:
        self.kernel, self.batch_tokens = execution.attention, execution.batch_tokens
        self.precision = execution.precision

    def encode(self, tokens: Tensor) -> Memory:
        """`tokens` has the five planes that `Reader.pad` makes."""
        input_ids, positions, *planes = tokens
        coordinates = Coordinates(*planes)
        states, attention = self._embed(input_ids, positions, coordinates)
        layers = self.encoder_layers()
        biases = (
            [None] * len(layers) if self.structure.bias is None else self.structure.bias.unbind()
        )
        arguments = ({"attention": attention, "relation_bias": bias} for bias in biases)
        states = self._encode(states, zip(layers, arguments, strict=True))
        return Memory(states, coordinates.is_token)

    def decode(
        self, memory: Memory, ids: Tensor, cache: EncoderDecoderCache | None = None
    ) -> Tensor:
        """Next-token logits. `ids` may hold several beams, side by side, for each example.

        With a cache, it holds the newest token alone.
        """
        # Given whole masks, Transformers does not inspect them, which would wait for the GPU.
        new, old = ids.shape[1], 0 if cache is None else cache.get_seq_length()
        causal = torch.ones(1, 1, new, old + new, dtype=torch.bool, device=ids.device).tril(old)
        return self.backbone(
            encoder_outputs=(memory.states,),
            attention_mask=memory.is_token[:, None, None, :],
            decoder_input_ids=ids,
            decoder_attention_mask=causal,
            use_cache=cache is not None,
            **{self._cache_argument: cache},
        ).logits

    def forward(self, tokens: Tensor, labels: Tensor) -> Tensor:
        """The logits of each label, given those before it."""
        return self.decode(self.encode(tokens), self.decoder_ids(labels))

    def decoder_ids(self, labels: Tensor) -> Tensor:
        """The decoder's input: the token that starts an answer, then all labels but the last."""
        ids = labels.roll(1, dims=1)
        ids[:, 0].fill_(self.backbone.config.decoder_start_token_id)
        return ids.masked_fill(ids == IGNORED, self.reader.tokenizer.pad)

    def for_loss(self, tokens: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        """Logits and their labels, in any arrangement: a backbone may leave out the padding."""
        return self(tokens, labels), labels


def reroute(own: Iterable[Any], cross: Iterable[Any]) -> None:
    """Point the encoder's self-attention and the decoder's cross-attention at the functions below.

    Those modules get a copy of the config: the decoder's own attention stays as it was.
    """
    for modules, name in ((own, "tabenc_encoder"), (cross, "tabenc_cross")):
        for module in modules:
            module.config = copy.deepcopy(module.config)
            module.config._attn_implementation = name


def _within_input(
    module: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: None,
    *,
    dropout: float,
    scaling: float,
    attention: Attention,
    relation_bias: Tensor | None,
    **_: Any,
) -> tuple[Tensor, None]:
    return attention(query, key, value, relation_bias, dropout, scaling).transpose(1, 2), None


def _over_input(
    module: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor,
    *,
    dropout: float,
    scaling: float,
    **_: Any,
) -> tuple[Tensor, None]:
    """An example's beams are so many more queries of one copy of its keys and values."""
    beams, heads, length, width = query.shape
    folded = query.transpose(1, 2).reshape(len(key), -1, heads, width).transpose(1, 2)
    output = scaled_dot_product_attention(folded, key, value, mask, dropout, scale=scaling)
    return output.transpose(1, 2).reshape(beams, length, heads, width), None


AttentionInterface.register("tabenc_encoder", _within_input)
AttentionInterface.register("tabenc_cross", _over_input)
