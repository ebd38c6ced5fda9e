"""What BART and T5 share when they generate: a decoder that attends to the encoder's output."""

import inspect
from abc import abstractmethod
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface, DynamicCache, EncoderDecoderCache

from tabenc.attention.packing import Packing
from tabenc.models.backbones.encoder import Encoder, Memory, reroute
from tabenc.models.generating import GeneratingModel
from tabenc.models.search import DecodeState
from tabenc.tokens.reader import IGNORED, Reader


class EncoderDecoder(Encoder, GeneratingModel):
    def __init__(self, backbone: Any, reader: Reader, embedding_std: float) -> None:
        super().__init__(backbone, reader, embedding_std)
        # Transformers renamed this argument within the versions that are supported.
        arguments = inspect.signature(backbone.forward).parameters
        self._cache_argument = "cache" if "cache" in arguments else "past_key_values"
        reroute(map(self._cross_attention_of, self.decoder_layers()), "tabenc_cross")

    @abstractmethod
    def decoder_layers(self) -> nn.ModuleList: ...

    @abstractmethod
    def _cross_attention_of(self, layer: Any) -> nn.Module: ...

    @abstractmethod
    def _decode(self, ids: Tensor, places: Tensor, arguments: dict[str, Any]) -> Tensor:
        """The decoder's last states. `places` counts the tokens before each one in its answer."""

    def layers_to_compile(self) -> list[nn.Module]:
        return [*self.decoder_layers(), *super().layers_to_compile()]

    def start_decoding(self, tokens: Tensor) -> DecodeState:
        return _DecodeState(self, self.encode(tokens).padded())

    def decode(self, memory: Memory, newest: Tensor, cache: EncoderDecoderCache) -> Tensor:
        """The decoder's last state for the newest token of each beam.

        An example's beams lie side by side.
        """
        place = cache.get_seq_length()
        visible = newest.new_ones((1, 1, 1, place + 1), dtype=torch.bool)
        arguments = self._decoder_arguments(memory, visible, None, cache)
        return self._decode(newest, newest.new_full((1, 1), place), arguments)[:, -1]

    def _decoder_arguments(
        self,
        memory: Memory,
        visible: Tensor,
        answer_packing: Packing | None,
        cache: EncoderDecoderCache | None = None,
    ) -> dict[str, Any]:
        # Transformers does not inspect a mask that is given in full. Inspecting it would wait for
        # the GPU.
        return {
            "attention_mask": visible,
            "encoder_hidden_states": memory.states,
            "encoder_attention_mask": memory.is_token[:, None, None, :],
            "use_cache": cache is not None,
            "packing": memory.packing,
            "answer_packing": answer_packing,
            self._cache_argument: cache,
        }

    def prepare_for_training(self) -> None:
        # The output layer's gradient is dense. If it shares the embeddings' weights, a sparse one
        # can be added to it, which spares a CPU two tables of zeros.
        for stack in (self.backbone.get_encoder(), self.backbone.get_decoder()):
            tied = stack.embed_tokens.weight is self.backbone.lm_head.weight
            stack.embed_tokens.sparse = tied and stack.embed_tokens.weight.is_cpu

    def answer_states(self, tokens: Tensor, labels: Tensor) -> Tensor:
        packing = Packing(labels != IGNORED)
        examples, places = (
            packing.pack(index)
            for index in torch.meshgrid(
                [torch.arange(size, device=labels.device) for size in labels.shape], indexing="ij"
            )
        )
        # Packed answers follow each other in one sequence, and each sees only its own past.
        own = examples[:, :, None] == examples[:, None, :]
        arguments = self._decoder_arguments(self.encode(tokens), own.tril()[:, None], packing)
        ids = packing.pack(self.decoder_ids(labels))
        return packing.unpack(self._decode(ids, places, arguments))

    def decoder_ids(self, labels: Tensor) -> Tensor:
        """The decoder's input: the token that starts an answer, then all labels but the last."""
        ids = labels.roll(1, dims=1)
        ids[:, 0].fill_(self.backbone.config.decoder_start_token_id)
        return ids.masked_fill(ids == IGNORED, self.reader.tokenizer.pad)


class _DecodeState:
    def __init__(self, model: EncoderDecoder, memory: Memory) -> None:
        self.model, self.memory = model, memory
        self.cache: Any = EncoderDecoderCache(DynamicCache(), DynamicCache())

    def next_logits(self, written: Tensor) -> Tensor:
        start = self.model.backbone.config.decoder_start_token_id
        last = written[:, -1:] if written.shape[1] else written.new_full((len(written), 1), start)
        return self.model.logits(self.model.decode(self.memory, last, self.cache))

    def keep(self, beams: Tensor, examples: Tensor) -> None:
        self.cache.self_attention_cache.reorder_cache(beams)
        if len(examples) < len(self.memory.states):
            self.cache.cross_attention_cache.reorder_cache(examples)
            self.memory = Memory(self.memory.states[examples], self.memory.is_token[examples])


def _cross_attention(
    module: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor,
    *,
    dropout: float,
    scaling: float,
    packing: Packing | None,
    answer_packing: Packing | None,
    **_: Any,
) -> tuple[Tensor, None]:
    """Cross-attention, in which an example's beams share one copy of its keys and values."""
    if packing:
        key, value = map(packing.unpack_heads, (key, value))
    if answer_packing:
        query = answer_packing.unpack_heads(query)
    beams, heads, length, width = query.shape
    folded = query.transpose(1, 2).reshape(len(key), -1, heads, width).transpose(1, 2)
    output = scaled_dot_product_attention(folded, key, value, mask, dropout, scale=scaling)
    output = output.transpose(1, 2).reshape(beams, length, heads, width)
    return answer_packing.pack(output) if answer_packing else output, None


AttentionInterface.register("tabenc_cross", _cross_attention)
