"""Small stock models, saved as pretrained ones are."""

import torch
from transformers import BartConfig, T5Config

from tabenc.models import model_io
from tabenc.tokens.tokenizer import Tokenizer

WORDS = Tokenizer.load("words")
IDS = {"vocab_size": len(WORDS), "pad_token_id": 1, "eos_token_id": 2}
CONFIGS = {
    "bart": BartConfig(
        **IDS,
        **{f"{side}_{k}": v for side in ("encoder", "decoder") for k, v in
           {"layers": 2, "attention_heads": 2, "ffn_dim": 16}.items()},
        d_model=16, init_std=0.3, decoder_start_token_id=2,
    ),
    "t5": T5Config(
        **IDS, d_model=16, d_kv=8, d_ff=16, num_layers=2, num_heads=2, decoder_start_token_id=1
    ),
}  # fmt: skip


def saved(kind, folder):
    torch.manual_seed(0)
    stock = model_io.BACKBONES[kind].stock(CONFIGS[kind]).eval()
    if kind == "bart":  # so that answers end, and at several lengths
        stock.final_logits_bias[0, 2] = 2.5
    stock.save_pretrained(folder)
    WORDS.save(folder)
    return stock
