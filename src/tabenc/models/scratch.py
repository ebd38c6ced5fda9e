"""Backbones with no pretraining: a BART to generate, and an encoder to select."""

from typing import Any

import torch
from torch import Tensor, nn
from transformers import (
    BartConfig,
    BartForConditionalGeneration,
    RobertaPreLayerNormConfig,
    RobertaPreLayerNormModel,
)

from tabenc.config.run import Size
from tabenc.models.backbones.bert import SCRATCH_EMBEDDING_STD
from tabenc.tokens.tokenizer import Tokenizer


def new_bart(size: Size, tokenizer: Tokenizer, dropout: float) -> Any:
    feed_forward = size.feed_forward or 4 * size.width
    config = BartConfig.from_dict(
        {
            "vocab_size": len(tokenizer),
            "d_model": size.width,
            "encoder_layers": size.encoder_layers,
            "decoder_layers": size.decoder_layers,
            "encoder_attention_heads": size.heads,
            "decoder_attention_heads": size.heads,
            "encoder_ffn_dim": feed_forward,
            "decoder_ffn_dim": feed_forward,
            "dropout": dropout,
            "attention_dropout": dropout,
            "activation_dropout": dropout,
            "pad_token_id": tokenizer.pad,
            "bos_token_id": tokenizer.start,
            "eos_token_id": tokenizer.eos,
            "decoder_start_token_id": tokenizer.eos,
        }
    )
    bart: Any = BartForConditionalGeneration(config)
    if size.init == "mimetic":
        encoder, decoder = bart.model.encoder, bart.model.decoder
        # Token embeddings must be larger than position embeddings, or attention finds only similar
        # positions.
        torch.nn.init.normal_(bart.model.shared.weight, std=size.width**-0.5)
        torch.nn.init.normal_(decoder.embed_positions.weight, std=0.1)
        for layer in [*encoder.layers, *decoder.layers]:
            _mimetic_init(*_projections(layer.self_attn), size.heads, copying=-0.4)
        for layer in decoder.layers:
            _mimetic_init(*_projections(layer.encoder_attn), size.heads, copying=0.4)
    return bart


def _projections(attention: Any) -> tuple[nn.Linear, nn.Linear, nn.Linear, nn.Linear]:
    return attention.q_proj, attention.k_proj, attention.v_proj, attention.out_proj


def new_encoder(size: Size, tokenizer: Tokenizer, dropout: float) -> Any:
    config = RobertaPreLayerNormConfig.from_dict(
        {
            "vocab_size": len(tokenizer),
            "hidden_size": size.width,
            "num_hidden_layers": size.encoder_layers,
            "num_attention_heads": size.heads,
            "intermediate_size": size.feed_forward or 4 * size.width,
            "hidden_dropout_prob": dropout,
            "attention_probs_dropout_prob": dropout,
            "type_vocab_size": 1,
            "initializer_range": (3 * size.width) ** -0.5,  # BERT's 0.02 is for a width near 768
            "pad_token_id": tokenizer.pad,
        }
    )
    encoder: Any = RobertaPreLayerNormModel(config, add_pooling_layer=False)
    nn.init.normal_(encoder.embeddings.word_embeddings.weight, std=SCRATCH_EMBEDDING_STD)
    for layer in encoder.encoder.layer if size.init == "mimetic" else ():
        own, output = layer.attention.self, layer.attention.output.dense
        _mimetic_init(own.query, own.key, own.value, output, size.heads, copying=-0.4)
    return encoder


@torch.no_grad()
def _mimetic_init(
    query: nn.Linear, key: nn.Linear, value: nn.Linear, out: nn.Linear, heads: int, copying: float
) -> None:
    """Start query·key and value·output near multiples of the identity (Trockman and Kolter, 2023).

    Like tokens then find each other, and are copied, from the first step. With the usual start a
    small model does not discover how to look a value up. Self-attention starts by subtracting
    what it finds, as in their paper; cross-attention must add it, to copy a cell into the answer.
    """
    width = query.in_features
    factors = [_factors(width, 0.7, 0.7, width // heads) for _ in range(heads)]
    query.weight.copy_(torch.cat([left.T for left, _ in factors]))
    key.weight.copy_(torch.cat([right for _, right in factors]))
    left, right = _factors(width, 0.4, copying, width)
    value.weight.copy_(left.T)
    out.weight.copy_(right.T)


def _factors(width: int, noise: float, identity: float, rank: int) -> tuple[Tensor, Tensor]:
    """Two matrices whose product best approximates `noise` · Z + `identity` · I at this rank."""
    target = noise * torch.randn(width, width) / width**0.5 + identity * torch.eye(width)
    left, values, right = torch.linalg.svd(target)
    root = values[:rank].sqrt()
    return left[:, :rank] * root, root[:, None] * right[:rank]
