"""BART's training pass on a CPU, with no work spent on padding.

It uses the stock model's weights, and tests hold its loss and gradients to those of the stock pass.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding

from tabenc.attention.cpu.dropping import drop
from tabenc.attention.cpu.packed import Group, PackedAttention
from tabenc.attention.cpu.products import linear
from tabenc.attention.prefix import ROUNDED
from tabenc.encoding.coordinates import Coordinates
from tabenc.encoding.grid import Encoding
from tabenc.encoding.masks import visible
from tabenc.encoding.relations import RELATIONS, relation
from tabenc.models.backbones.encoder_decoder import EncoderDecoder
from tabenc.models.structure import extended
from tabenc.tokens.reader import IGNORED


class Packed(NamedTuple):
    """A batch as if it were one long example, embedded, with the ways in which it attends."""

    inputs: Tensor
    copies: Tensor | None  # which of the inputs' states each token has, if some share theirs
    answers: Tensor
    labels: Tensor
    within_input: PackedAttention
    within_answer: PackedAttention
    over_input: PackedAttention


def packed_logits(model: EncoderDecoder, tokens: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """The logits of the labels, and the labels, each as if they were of one long example."""
    bart = model.backbone
    memory, _, states, labels, within_input, within_answer, over_input = pack(model, tokens, labels)
    for layer, bias in zip(bart.model.encoder.layers, model.structure.biases(), strict=True):
        memory = _feed_forward(layer, _attend_to_self(layer, within_input, memory, bias))
    for layer in bart.model.decoder.layers:
        states, over = _attend_to_self(layer, within_answer, states), layer.encoder_attn
        projected = _project(memory, over.k_proj, over.v_proj), _project(states, over.q_proj)
        found = _project(over_input(projected, None, over.dropout), over.out_proj)
        states = layer.encoder_attn_layer_norm(states + drop(found, layer.dropout))
        states = _feed_forward(layer, states)
    return linear(states, bart.lm_head.weight, bart.final_logits_bias[0])[None], labels


def pack(model: EncoderDecoder, tokens: Tensor, labels: Tensor, shared: bool = False) -> Packed:
    """If `shared`, like tokens of the inputs have one state, which dropout would rule out."""
    bart = model.backbone
    planes = np.zeros((*tokens.shape[:2], tokens.shape[2] + ROUNDED), np.int64)
    targets = np.full((len(labels), labels.shape[1] + ROUNDED), IGNORED)
    planes[..., :-ROUNDED], targets[:, :-ROUNDED] = tokens.numpy(), labels.numpy()
    is_token = Coordinates(*planes[2:]).is_token
    in_input, in_answer = _rounded(is_token), _rounded(targets != IGNORED)
    read, written = in_input.sum(axis=1), in_answer.sum(axis=1)

    own, copies = _distinct(planes[:, in_input]) if shared else (planes[:, in_input], None)
    ids, positions, *coordinates = torch.from_numpy(own)
    encoder, decoder, heads = (
        bart.model.encoder,
        bart.model.decoder,
        bart.config.decoder_attention_heads,
    )
    inputs = _embed(bart, encoder, ids, positions) + model.structure(Coordinates(*coordinates))
    given = model.decoder_ids(torch.from_numpy(targets)).numpy()[in_answer]
    answers = _embed(bart, decoder, *map(torch.from_numpy, (given, in_answer.nonzero()[1])))
    pairs = partial(_pairs, model.reader.encoding, planes[2:].astype(np.int32))
    return Packed(
        drop(encoder.layernorm_embedding(inputs), encoder.dropout),
        copies,
        drop(decoder.layernorm_embedding(answers), decoder.dropout),
        torch.from_numpy(targets[in_answer][None]),
        PackedAttention(read, None, model.heads, pairs),
        PackedAttention(written, None, heads, lambda one: np.tri(one.keys, dtype=bool)),
        PackedAttention(written, read, heads, lambda one: is_token[one.examples, None, : one.keys]),
    )


def _rounded(is_token: np.ndarray) -> np.ndarray:
    """The places to pack: the tokens, and enough of the padding to make a round number."""
    lengths = is_token.sum(axis=1)
    np.add.at(lengths, -1 - np.arange(-lengths.sum() % ROUNDED) % len(lengths), 1)
    return np.arange(is_token.shape[1]) < lengths[:, None]


def _distinct(tokens: np.ndarray) -> tuple[np.ndarray, Tensor]:
    """A round number of tokens, among which each of these is, and the place of each there."""
    codes = np.ravel_multi_index(tuple(tokens), tokens.max(axis=1) + 1)
    _, first, places = np.unique(codes, return_index=True, return_inverse=True)
    return tokens[:, np.resize(first, len(first) + -len(first) % ROUNDED)], torch.from_numpy(places)


def _pairs(encoding: Encoding, planes: np.ndarray, group: Group) -> np.ndarray:
    queries, keys = Coordinates(*planes[:, group.examples, : group.keys]).pairs()
    seen = visible(encoding.M, queries, keys)
    return np.where(seen, relation(queries, keys), RELATIONS) if encoding.biased else seen


def _embed(bart: Any, stack: Any, ids: Tensor, positions: Tensor) -> Tensor:
    tokens, places = stack.embed_tokens, stack.embed_positions
    # A sparse gradient is added to the output layer's dense one, which spares a table of zeros.
    tied = tokens.weight is bart.lm_head.weight
    vectors = embedding(ids, tokens.weight, tokens.padding_idx, sparse=tied)
    placed = extended(places.weight, positions, places.offset)
    return placed.add(vectors, alpha=tokens.embed_scale)


def _project(states: Tensor, *layers: Any) -> Tensor:
    """The outputs of these linear layers, side by side."""
    if len(layers) == 1:
        return linear(states, layers[0].weight, layers[0].bias)
    weights, biases = zip(*((layer.weight, layer.bias) for layer in layers), strict=True)
    return linear(states, torch.cat(weights), torch.cat(biases))


def _attend_to_self(
    layer: Any, attention: PackedAttention, states: Tensor, bias: Tensor | None = None
) -> Tensor:
    own = layer.self_attn
    found = attention([_project(states, own.k_proj, own.v_proj, own.q_proj)], bias, own.dropout)
    return layer.self_attn_layer_norm(states + drop(_project(found, own.out_proj), layer.dropout))


def _feed_forward(layer: Any, states: Tensor) -> Tensor:
    inner = drop(layer.activation_fn(_project(states, layer.fc1)), layer.activation_dropout)
    return layer.final_layer_norm(states + drop(_project(inner, layer.fc2), layer.dropout))
