"""An encoder that is told the structure of its input, whichever way the model then answers."""

import copy
from abc import abstractmethod
from collections.abc import Iterable
from typing import Any, NamedTuple

from torch import Tensor, nn
from transformers import AttentionInterface

from tabenc.attention.choose import Attention
from tabenc.attention.packing import Packing
from tabenc.encoding.coordinates import Coordinates
from tabenc.models.model import TableModel, coordinates_of

Layers = Iterable[tuple[nn.Module, dict[str, Any]]]  # each with its keyword arguments


class Memory(NamedTuple):
    """The encoder's output, and which places of the padded batch hold tokens."""

    states: Tensor
    is_token: Tensor
    packing: Packing | None = None  # how the states are packed; None if they are padded

    def padded(self) -> "Memory":
        return Memory(self.packing.unpack(self.states), self.is_token) if self.packing else self


class Encoder(TableModel):
    least_saved_by_packing = 0.0

    @abstractmethod
    def encoder_layers(self) -> nn.ModuleList: ...

    @abstractmethod
    def _embed(self, input_ids: Tensor, positions: Tensor, coordinates: Coordinates) -> Tensor:
        """The first layer's input."""

    @abstractmethod
    def _encoder_attention(self, positions: Tensor, coordinates: Coordinates) -> Attention:
        """How every layer of the encoder attends, within each example of a padded batch."""

    def _encode(self, states: Tensor, layers: Layers) -> Tensor:
        """The states after the last layer."""
        for layer, arguments in layers:
            states = layer(states, None, **arguments)
        return states

    def layers_to_compile(self) -> list[nn.Module]:
        return [*self.encoder_layers(), *super().layers_to_compile()]

    def encode(self, tokens: Tensor) -> Memory:
        coordinates = coordinates_of(tokens)
        packing = Packing(coordinates.is_token, self.least_saved_by_packing)
        shared = {"attention": self._encoder_attention(tokens[1], coordinates), "packing": packing}
        arguments = (shared | {"relation_bias": bias} for bias in self.structure.biases())
        input_ids, positions, *planes = packing.pack_planes(tokens[:5])
        states = self._embed(input_ids, positions, Coordinates(*planes))
        states = self._encode(states, zip(self.encoder_layers(), arguments, strict=True))
        return Memory(states, coordinates.is_token, packing)


def reroute(modules: Iterable[Any], function: str = "tabenc_encoder") -> None:
    """Point stock attention modules at one of our functions.

    They get a copy of the config, so that the backbone's other attention stays as it was.
    """
    for module in modules:
        module.config = copy.deepcopy(module.config)
        module.config._attn_implementation = function


def _self_attention(
    module: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: None,
    *,
    dropout: float,
    scaling: float,
    attention: Attention,
    packing: Packing,
    relation_bias: Tensor | None,
    **_: Any,
) -> tuple[Tensor, None]:
    query, key, value = map(packing.unpack_heads, (query, key, value))
    output = attention(query, key, value, relation_bias, dropout, scaling)
    return packing.pack(output.transpose(1, 2)), None


AttentionInterface.register("tabenc_encoder", _self_attention)
