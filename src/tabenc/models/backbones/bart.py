"""BART as the backbone."""

from collections.abc import Iterable
from typing import Any

from torch import Tensor, nn
from torch.nn.functional import dropout, embedding
from transformers import BartForConditionalGeneration

from tabenc.attention.choose import Attention
from tabenc.encoding.coordinates import Coordinates
from tabenc.models.backbones.encoder_decoder import EncoderDecoder, reroute
from tabenc.models.structure import extended
from tabenc.tokens.reader import Reader


class TableBart(EncoderDecoder):
    stock = BartForConditionalGeneration
    dropouts = ("dropout", "attention_dropout", "activation_dropout")

    def __init__(self, backbone: Any, reader: Reader) -> None:
        size = reader.settings.scratch
        mimetic = size is not None and size.init == "mimetic"
        super().__init__(backbone, reader, 0.05 if mimetic else backbone.config.init_std)
        reroute(
            (layer.self_attn for layer in self.encoder_layers()),
            (layer.encoder_attn for layer in self.decoder_layers()),
        )

    def encoder_layers(self) -> nn.ModuleList:
        return self.backbone.model.encoder.layers

    def decoder_layers(self) -> nn.ModuleList:
        return self.backbone.model.decoder.layers

    def logits(self, states: Tensor) -> Tensor:
        return super().logits(states) + self.backbone.final_logits_bias

    def _embed(self, input_ids: Tensor, positions: Tensor, coordinates: Coordinates) -> Tensor:
        encoder = self.backbone.model.encoder
        placed = extended(encoder.embed_positions.weight, positions, encoder.embed_positions.offset)
        states = encoder.embed_tokens(input_ids) + placed + self.structure(coordinates)
        return dropout(encoder.layernorm_embedding(states), encoder.dropout, self.training)

    def _encoder_attention(self, positions: Tensor, coordinates: Coordinates) -> Attention:
        return self.attention(coordinates, self.backbone.config.attention_dropout)

    def _encode(self, states: Tensor, layers: Iterable[tuple[nn.Module, dict[str, Any]]]) -> Tensor:
        for layer, arguments in layers:
            states = layer(states, None, **arguments)
        return states

    def _decode(self, ids: Tensor, places: Tensor, arguments: dict[str, Any]) -> Tensor:
        decoder = self.backbone.model.decoder  # which would count the positions itself
        placed = embedding(places + decoder.embed_positions.offset, decoder.embed_positions.weight)
        states = decoder.layernorm_embedding(decoder.embed_tokens(ids) + placed)
        states = dropout(states, decoder.dropout, self.training)
        for layer in decoder.layers:
            states = layer(states, **arguments)
        return states
