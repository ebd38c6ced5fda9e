"""An encoder like BERT as the backbone, which can only select."""

from typing import Any, ClassVar

from torch import Tensor, nn
from transformers import MODEL_MAPPING

from tabenc.attention.choose import Attention
from tabenc.config.run import Model
from tabenc.core.errors import TabencError
from tabenc.encoding.coordinates import Coordinates
from tabenc.models.backbones.encoder import Layers, reroute
from tabenc.models.selecting import SelectingModel
from tabenc.models.structure import extended
from tabenc.tokens.reader import Reader

SCRATCH_EMBEDDING_STD = 0.3


class SelectingBert(SelectingModel):
    dropouts: ClassVar[tuple[str, ...]] = ("hidden_dropout_prob", "attention_probs_dropout_prob")
    stock_options: ClassVar[dict[str, Any]] = {"add_pooling_layer": False}

    def __init__(self, backbone: Any, reader: Reader) -> None:
        scratch = reader.settings.scratch
        std = SCRATCH_EMBEDDING_STD if scratch else backbone.config.initializer_range
        super().__init__(backbone, reader, std)
        reroute(map(self._attention_of, self.encoder_layers()))

    @classmethod
    def stock_for(cls, config: Any, settings: Model) -> Any:
        positions = getattr(config, "position_embedding_type", None) or "absolute"
        if positions != "absolute" or getattr(config, "is_decoder", False):
            raise TabencError(
                f"{settings.backbone} is a decoder, or has relative positions; use an encoder "
                "whose positions are absolute"
            )
        return MODEL_MAPPING[type(config)]

    def encoder_layers(self) -> nn.ModuleList:
        return self.backbone.encoder.layer

    def _attention_of(self, layer: Any) -> nn.Module:
        return layer.attention.self

    def _embed(self, input_ids: Tensor, positions: Tensor, coordinates: Coordinates) -> Tensor:
        stock = self.backbone.embeddings
        padding = stock.position_embeddings.padding_idx  # RoBERTa's positions start after it
        start = 0 if padding is None else padding + 1
        placed = extended(stock.position_embeddings.weight, positions, start)
        states = stock.word_embeddings(input_ids) + placed + self.structure(coordinates)
        if types := getattr(stock, "token_type_embeddings", None):
            # The table is the second text, as in TAPAS, if the backbone knows of one.
            states = states + types(coordinates.in_table.long().clamp(max=len(types.weight) - 1))
        return stock.dropout(stock.LayerNorm(states))

    def _encoder_attention(self, positions: Tensor, coordinates: Coordinates) -> Attention:
        return self.attention(coordinates, getattr(self.backbone.config, self.dropouts[1]))


class SelectingPreNormBert(SelectingBert):
    """Its layers normalise their input and not their output, so it learns at a high rate."""

    def _encode(self, states: Tensor, layers: Layers) -> Tensor:
        return self.backbone.LayerNorm(super()._encode(states, layers))


class SelectingDistilBert(SelectingBert):
    dropouts = ("dropout", "attention_dropout")
    stock_options: ClassVar[dict[str, Any]] = {}

    def encoder_layers(self) -> nn.ModuleList:
        return self.backbone.transformer.layer

    def _attention_of(self, layer: Any) -> nn.Module:
        return layer.attention
