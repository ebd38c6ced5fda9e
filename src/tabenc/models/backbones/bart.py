"""BART as the backbone."""

from collections.abc import Iterable
from typing import Any

from torch import Tensor, nn
from torch.nn.functional import dropout
from transformers import BartForConditionalGeneration

from tabenc.attention.choose import SHORTEST_ON_CPU, Attention
from tabenc.attention.split import can_split
from tabenc.encoding.coordinates import Coordinates
from tabenc.encoding.relations import PAPER_RELATIONS
from tabenc.models.backbones.bart_packed import packed_logits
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

    def for_loss(self, tokens: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        if self.can_pack(tokens):
            return packed_logits(self, tokens, labels)
        return super().for_loss(tokens, labels)

    def can_pack(self, tokens: Tensor) -> bool:
        # On a GPU, packing would wait for the device, and give each batch a shape of its own.
        short = tokens.is_cpu and tokens.shape[-1] < SHORTEST_ON_CPU and self.kernel == "auto"
        # A user's own piece of a mask might give NumPy's arrays another answer than torch's.
        encoding = self.reader.encoding
        built_in = can_split(encoding.M) and encoding.relations is PAPER_RELATIONS
        needs_modules = self.origin or self.recomputes or self.backbone.config.decoder_layerdrop
        return short and built_in and self.training and not needs_modules

    def _embed(
        self, input_ids: Tensor, positions: Tensor, coordinates: Coordinates
    ) -> tuple[Tensor, Attention]:
        encoder = self.backbone.model.encoder
        placed = extended(encoder.embed_positions.weight, positions, encoder.embed_positions.offset)
        states = encoder.embed_tokens(input_ids) + placed + self.structure(coordinates)
        states = dropout(encoder.layernorm_embedding(states), encoder.dropout, self.training)
        return states, self.attention(coordinates, self.backbone.config.attention_dropout)

    def _encode(self, states: Tensor, layers: Iterable[tuple[nn.Module, dict[str, Any]]]) -> Tensor:
        for layer, arguments in layers:
            states = layer(states, None, **arguments)
        return states
