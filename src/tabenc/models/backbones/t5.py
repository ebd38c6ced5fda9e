"""T5 as the backbone.

T5 has no position embedding. It adds to each attention score a scalar that depends on the key's
position minus the query's, and here those positions are those of PE. That term is n × n, so
T5 always attends densely.
"""

from typing import Any

from torch import Tensor, nn
from transformers import T5EncoderModel, T5ForConditionalGeneration

from tabenc.attention.choose import Attention, keeps_bias
from tabenc.attention.dense import DenseAttention
from tabenc.config.execution import Execution
from tabenc.encoding.coordinates import Coordinates
from tabenc.encoding.positions import POSITIONS, table_wide_positions
from tabenc.models.backbones.encoder import Encoder, Layers, reroute
from tabenc.models.backbones.encoder_decoder import EncoderDecoder
from tabenc.models.selecting import SelectingModel
from tabenc.tokens.reader import Reader


class _T5(Encoder):
    dropouts = ("dropout_rate",)

    def __init__(self, backbone: Any, reader: Reader) -> None:
        super().__init__(backbone, reader, backbone.config.initializer_factor)
        self.kernel = "dense"
        reroute(block.layer[0].SelfAttention for block in backbone.encoder.block)

    def run_as(self, execution: Execution) -> None:
        super().run_as(execution.model_copy(update={"attention": "dense"}))

    def encoder_layers(self) -> nn.ModuleList:
        return self.backbone.encoder.block

    def _embed(self, input_ids: Tensor, positions: Tensor, coordinates: Coordinates) -> Tensor:
        encoder = self.backbone.encoder
        return encoder.dropout(encoder.embed_tokens(input_ids) + self.structure(coordinates))

    def _encoder_attention(self, positions: Tensor, coordinates: Coordinates) -> Attention:
        encoder, encoding = self.backbone.encoder, self.reader.encoding
        first = encoder.block[0].layer[0].SelfAttention  # its scalars serve every layer
        if (
            POSITIONS[encoding.PE] is table_wide_positions
        ):  # then one example's term serves them all
            positions = positions.amax(0, keepdim=True)
        buckets = first._relative_position_bucket(
            positions[:, None, :] - positions[:, :, None],
            num_buckets=first.relative_attention_num_buckets,
            max_distance=first.relative_attention_max_distance,
        )
        # A GPU's fused kernels take only a mask whose keys lie side by side in memory.
        offset = first.relative_attention_bias(buckets).permute(0, 3, 1, 2).contiguous()
        batch, tokens = coordinates.role.shape
        keep = keeps_bias(encoding.biased, batch, tokens, self.heads, positions.device)
        work = coordinates, encoding.M, encoding.biased, offset, keep
        return DenseAttention(*work, relations=encoding.relations)

    def _encode(self, states: Tensor, layers: Layers) -> Tensor:
        unused = states.new_zeros(())  # keeps each block from computing its own position term
        for block, arguments in layers:
            states = block(states, None, unused, **arguments)[0]
        encoder = self.backbone.encoder
        return encoder.dropout(encoder.final_layer_norm(states))


class SelectingT5(_T5, SelectingModel):
    stock = T5EncoderModel


class TableT5(_T5, EncoderDecoder):
    stock = T5ForConditionalGeneration

    def decoder_layers(self) -> nn.ModuleList:
        return self.backbone.decoder.block

    def logits(self, states: Tensor) -> Tensor:
        config = self.backbone.config
        return super().logits(
            states * config.d_model**-0.5 if config.scale_decoder_outputs else states
        )

    def _cross_attention_of(self, layer: Any) -> nn.Module:
        return layer.layer[1].EncDecAttention

    def _decode(self, ids: Tensor, places: Tensor, arguments: dict[str, Any]) -> Tensor:
        # Only distances count, and packing keeps those within an answer.
        return self.backbone.decoder(input_ids=ids, **arguments).last_hidden_state
