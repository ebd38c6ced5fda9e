"""A BART with no pretraining."""

from typing import Any

import torch
from torch import Tensor
from transformers import BartConfig, BartForConditionalGeneration

from tabenc.config.run import Size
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
            _mimetic_init(layer.self_attn, copying=-0.4)
        for layer in decoder.layers:
            _mimetic_init(layer.encoder_attn, copying=0.4)
    return bart


@torch.no_grad()
def _mimetic_init(attention: Any, copying: float) -> None:
    """Start query·key and value·output near multiples of the identity (Trockman and Kolter, 2023).

    Like tokens then find each other, and are copied, from the first step. With the usual start a
    small model does not discover how to look a value up. Self-attention starts by subtracting
    what it finds, as in their paper; cross-attention must add it, to copy a cell into the answer.
    """
    width, rank = attention.embed_dim, attention.head_dim
    heads = [_factors(width, 0.7, 0.7, rank) for _ in range(attention.num_heads)]
    attention.q_proj.weight.copy_(torch.cat([left.T for left, _ in heads]))
    attention.k_proj.weight.copy_(torch.cat([right for _, right in heads]))
    value, output = _factors(width, 0.4, copying, width)
    attention.v_proj.weight.copy_(value.T)
    attention.out_proj.weight.copy_(output.T)


def _factors(width: int, noise: float, identity: float, rank: int) -> tuple[Tensor, Tensor]:
    """Two matrices whose product best approximates `noise` · Z + `identity` · I at this rank."""
    target = noise * torch.randn(width, width) / width**0.5 + identity * torch.eye(width)
    left, values, right = torch.linalg.svd(target)
    root = values[:rank].sqrt()
    return left[:, :rank] * root, root[:, None] * right[:rank]
