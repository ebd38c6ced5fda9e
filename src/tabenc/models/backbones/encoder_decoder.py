"""What BART and T5 share: an encoder that is told the structure of its input, and a decoder."""

import copy
import inspect
from abc import abstractmethod
from collections.abc import Iterable
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface, DynamicCache, EncoderDecoderCache

from tabenc.attention.choose import Attention
from tabenc.encoding.coordinates import Coordinates
from tabenc.models.model import TableModel, Writer
from tabenc.tokens.reader import IGNORED, Reader


class Memory(NamedTuple):
    """The encoder's output, and which of it is not padding."""

    states: Tensor
    is_token: Tensor


class EncoderDecoder(TableModel):
    def __init__(self, backbone: Any, reader: Reader, embedding_std: float) -> None:
        super().__init__(backbone, reader, embedding_std)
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

    def layers_to_compile(self) -> list[nn.Module]:
        return [*self.encoder_layers(), *self.decoder_layers()]

    def writer(self, tokens: Tensor) -> Writer:
        return _Writer(self, self.encode(tokens))

    def encode(self, tokens: Tensor) -> Memory:
        input_ids, positions, *planes = tokens
        coordinates = Coordinates(*planes)
        states, attention = self._embed(input_ids, positions, coordinates)
        layers, biases = self.encoder_layers(), self.structure.biases()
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
        return self.decode(self.encode(tokens), self.decoder_ids(labels))

    def decoder_ids(self, labels: Tensor) -> Tensor:
        """The decoder's input: the token that starts an answer, then all labels but the last."""
        ids = labels.roll(1, dims=1)
        ids[:, 0].fill_(self.backbone.config.decoder_start_token_id)
        return ids.masked_fill(ids == IGNORED, self.reader.tokenizer.pad)


class _Writer:
    def __init__(self, model: EncoderDecoder, memory: Memory) -> None:
        self.model, self.memory = model, memory
        self.cache: Any = EncoderDecoderCache(DynamicCache(), DynamicCache())

    def next_logits(self, written: Tensor) -> Tensor:
        start = self.model.backbone.config.decoder_start_token_id
        last = written[:, -1:] if written.shape[1] else written.new_full((len(written), 1), start)
        return self.model.decode(self.memory, last, self.cache)[:, -1]

    def keep(self, beams: Tensor, examples: Tensor) -> None:
        self.cache.self_attention_cache.reorder_cache(beams)
        if len(examples) < len(self.memory.states):
            self.cache.cross_attention_cache.reorder_cache(examples)
            self.memory = Memory(*(tensor[examples] for tensor in self.memory))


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
