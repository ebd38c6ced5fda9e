"""A decoder-only backbone: GPT-2, or a model that is shaped like Llama.

The stock model runs whole. It is given our embeddings and positions, and its layers hand their
queries, keys and values to our attention.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from transformers import MODEL_FOR_CAUSAL_LM_MAPPING, AttentionInterface, DynamicCache

from tabenc.attention.packing import Packing
from tabenc.attention.prefix import PrefixAttention, attend_to_cache
from tabenc.config.run import Model
from tabenc.core.errors import TabencError
from tabenc.encoding.coordinates import Coordinates, Role
from tabenc.models.generating import GeneratingModel
from tabenc.models.model import coordinates_of
from tabenc.models.search import DecodeState
from tabenc.models.structure import extended
from tabenc.tokens.reader import IGNORED, Reader

# Takes a layer's number, its queries, keys and values, the dropout and the scale.
Attend = Callable[[int, Tensor, Tensor, Tensor, float, float], Tensor]


class TableDecoder(GeneratingModel):
    dropouts = ("attention_dropout", "attn_pdrop", "embd_pdrop", "resid_pdrop")

    def __init__(self, backbone: Any, reader: Reader) -> None:
        super().__init__(backbone, reader, embedding_std=0)
        config = backbone.config
        config._attn_implementation = "tabenc_decoder"
        self.attention_dropout = max(getattr(config, key, 0) for key in self.dropouts[:2])

    @classmethod
    def stock_for(cls, config: Any, settings: Model) -> Any:
        longest = settings.max_tokens + settings.max_answer_tokens
        slides = "sliding_attention" in getattr(config, "layer_types", ["sliding_attention"])
        if slides and (window := getattr(config, "sliding_window", None)) and window < longest:
            raise TabencError(
                f"{settings.backbone} attends within a sliding window of {window:,} tokens, which "
                f"would cut across the mask. max_tokens and max_answer_tokens add up to "
                f"{longest:,}; keep them within the window"
            )
        rope = (getattr(config, "rope_parameters", None) or {}).get("rope_type")
        if rope in ("dynamic", "longrope"):
            raise TabencError(
                f"{settings.backbone} rescales its positions by a batch's longest input (rope_type "
                f"{rope}), so an answer would depend on its batch; use another backbone"
            )
        return MODEL_FOR_CAUSAL_LM_MAPPING[type(config)]

    def start_decoding(self, tokens: Tensor) -> DecodeState:
        return _DecodeState(self, tokens)

    def answer_states(
        self, tokens: Tensor, labels: Tensor, cache: DynamicCache | None = None
    ) -> Tensor:
        """The last layer's state of the token before each label. `cache` gets the inputs' keys."""
        coordinates, width = coordinates_of(tokens), tokens.shape[-1]
        given = labels[:, :-1].clamp(min=0)  # the last label is only predicted
        count = torch.arange(given.shape[1], device=given.device)
        answers = as_global(given, tokens[1].amax(1, keepdim=True) + 1 + count)
        packing = Packing(torch.cat([coordinates.is_token, labels[:, 1:] != IGNORED], dim=1))
        within = self.attention(coordinates, self.attention_dropout)
        attend = PrefixAttention(
            within, self.structure.biases(), coordinates.is_token, packing, cache
        )
        planes = packing.pack_planes(torch.cat([tokens[:5], answers], dim=-1))
        states = packing.unpack(self.states(planes, attend))
        examples = torch.arange(len(states), device=states.device)
        last = states[examples, coordinates.is_token.sum(1) - 1]
        return torch.cat([last[:, None], states[:, width:]], dim=1)

    def states(self, tokens: Tensor, attend: Attend) -> Tensor:
        """The last layer's states."""
        input_ids, positions, *planes = tokens
        body = self.backbone.base_model
        vectors = body.get_input_embeddings()(input_ids) + self.structure(Coordinates(*planes))
        # GPT-2 has a finite table of positions, as BART has.
        if learned := getattr(body, "wpe", None):
            within = positions % learned.num_embeddings
            vectors = vectors + (extended(learned.weight, positions) - learned(within))
            positions = within
        output = body(inputs_embeds=vectors, position_ids=positions, use_cache=False, attend=attend)
        return output.last_hidden_state


def as_global(ids: Tensor, positions: Tensor) -> Tensor:
    """The five planes of an answer's tokens, which lie in no table."""
    zeros = torch.zeros_like(ids)
    return torch.stack([ids, positions, zeros + Role.GLOBAL.value, zeros, zeros])


class _DecodeState:
    """An example's beams share one copy of its input's keys and values."""

    def __init__(self, model: TableDecoder, tokens: Tensor) -> None:
        self.model = model
        self.inputs: Any = DynamicCache()
        self.answers: Any = DynamicCache()
        self.is_token, self.last_position = coordinates_of(tokens).is_token, tokens[1].amax(1)
        self.first = model.answer_states(tokens, tokens[0, :, :1], self.inputs)

    def next_logits(self, written: Tensor) -> Tensor:
        beams, length = written.shape
        states = self.first
        if length:
            positions = self.last_position.repeat_interleave(beams // len(self.is_token)) + length
            states = self.model.states(as_global(written[:, -1:], positions[:, None]), self._attend)
        return self.model.logits(states[:, 0])

    def _attend(
        self, layer: int, query: Tensor, key: Tensor, value: Tensor, _: float, scale: float
    ) -> Tensor:
        shared = self.inputs.layers[layer]
        own = self.answers.update(key, value, layer)
        return attend_to_cache(query, (shared.keys, shared.values), self.is_token, own, scale)

    def keep(self, beams: Tensor, examples: Tensor) -> None:
        self.answers.reorder_cache(beams)
        if len(examples) < len(self.is_token):
            self.inputs.reorder_cache(examples)
            self.is_token = self.is_token[examples]
            self.last_position = self.last_position[examples]


def _delegate_attention(
    module: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: None,
    *,
    dropout: float,
    scaling: float,
    attend: Attend,
    **_: Any,
) -> tuple[Tensor, None]:
    layer: Any = module.layer_idx
    # Under bf16, rotary positions leave the queries and the keys in fp32.
    return attend(layer, query.to(value.dtype), key.to(value.dtype), value, dropout, scaling), None


AttentionInterface.register("tabenc_decoder", _delegate_attention)
