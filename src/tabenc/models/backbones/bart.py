"""BART as the backbone."""

from collections.abc import Iterable
from typing import Any

from torch import Tensor, nn
from torch.nn.functional import dropout, embedding
from transformers import BartForConditionalGeneration

from tabenc.attention.choose import SHORTEST_ON_CPU, Attention, attention_for
from tabenc.attention.split import can_split
from tabenc.encoding.coordinates import Coordinates
from tabenc.models.backbones.bart_packed import packed_logits
from tabenc.models.model import TableModel, reroute
from tabenc.models.structure import extended
from tabenc.tokens.reader import Reader


class TableBart(TableModel):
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
        # On a GPU, packing would wait for the device, and give each batch a shape of its own.
        short = tokens.is_cpu and tokens.shape[-1] < SHORTEST_ON_CPU and self.kernel == "auto"
        # A user's own piece of a mask might give NumPy's arrays another answer than torch's.
        usual = can_split(self.reader.encoding.M) and not self.backbone.config.decoder_layerdrop
        if short and usual and self.training:
            return packed_logits(self, tokens, labels)
        return super().for_loss(tokens, labels)

    def _embed(
        self, input_ids: Tensor, positions: Tensor, coordinates: Coordinates
    ) -> tuple[Tensor, Attention]:
        encoder, encoding = self.backbone.model.encoder, self.reader.encoding
        table = encoder.embed_positions.weight[encoder.embed_positions.offset :]
        fits = input_ids.shape[1] <= len(table)
        placed = embedding(positions, table) if fits else extended(table, positions)
        states = encoder.embed_tokens(input_ids) + placed + self.structure(coordinates)
        states = dropout(encoder.layernorm_embedding(states), encoder.dropout, self.training)
        dropping = self.training and self.backbone.config.attention_dropout > 0
        work = coordinates, encoding.M, encoding.biased, self.heads
        return states, attention_for(*work, self.kernel, dropping)

    def _encode(self, states: Tensor, layers: Iterable[tuple[nn.Module, dict[str, Any]]]) -> Tensor:
        for layer, arguments in layers:
            states = layer(states, None, **arguments)
        return states
