"""BART as the backbone."""

from typing import Any

from torch import Tensor, nn
from torch.nn.functional import dropout, embedding
from transformers import BartForConditionalGeneration
from transformers.models.bart.modeling_bart import BartEncoder

from tabenc.attention.choose import Attention
from tabenc.encoding.coordinates import Coordinates
from tabenc.models.backbones.encoder import Encoder, reroute
from tabenc.models.backbones.encoder_decoder import EncoderDecoder
from tabenc.models.selecting import SelectingModel
from tabenc.models.structure import extended
from tabenc.tokens.reader import Reader


class _Bart(Encoder):
    dropouts = ("dropout", "attention_dropout", "activation_dropout")

    def __init__(self, backbone: Any, reader: Reader) -> None:
        size = reader.settings.scratch
        mimetic = size is not None and size.init == "mimetic"
        super().__init__(backbone, reader, 0.05 if mimetic else backbone.config.init_std)
        reroute(layer.self_attn for layer in self.encoder_layers())

    def encoder_layers(self) -> nn.ModuleList:
        return self.backbone.get_encoder().layers

    def _embed(self, input_ids: Tensor, positions: Tensor, coordinates: Coordinates) -> Tensor:
        encoder = self.backbone.get_encoder()
        placed = extended(encoder.embed_positions.weight, positions, encoder.embed_positions.offset)
        states = encoder.embed_tokens(input_ids) + placed + self.structure(coordinates)
        return dropout(encoder.layernorm_embedding(states), encoder.dropout, self.training)

    def _encoder_attention(self, positions: Tensor, coordinates: Coordinates) -> Attention:
        return self.attention(coordinates, self.backbone.config.attention_dropout)


class SelectingBart(_Bart, SelectingModel):
    stock = BartEncoder

    @classmethod
    def own_weights(cls, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
        own = {}
        for name, tensor in tensors.items():
            name = name.removeprefix("model.").removeprefix("encoder.")
            if not name.startswith("decoder."):
                own["embed_tokens.weight" if name == "shared.weight" else name] = tensor
        return own


class TableBart(_Bart, EncoderDecoder):
    stock = BartForConditionalGeneration

    def decoder_layers(self) -> nn.ModuleList:
        return self.backbone.model.decoder.layers

    def _cross_attention_of(self, layer: Any) -> nn.Module:
        return layer.encoder_attn

    def logits(self, states: Tensor) -> Tensor:
        return super().logits(states) + self.backbone.final_logits_bias

    def _decode(self, ids: Tensor, places: Tensor, arguments: dict[str, Any]) -> Tensor:
        decoder = self.backbone.model.decoder  # which would count the positions itself
        placed = embedding(places + decoder.embed_positions.offset, decoder.embed_positions.weight)
        states = decoder.layernorm_embedding(decoder.embed_tokens(ids) + placed)
        states = dropout(states, decoder.dropout, self.training)
        for layer in decoder.layers:
            states = layer(states, **arguments)
        return states
