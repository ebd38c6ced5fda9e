"""Small stock models, saved as pretrained ones are."""

import torch
from transformers import AutoConfig, AutoModelForMaskedLM, BartConfig, T5Config

from tabenc.models import pretrained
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
SHAPE = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
ENCODERS = {
    "bert": {"intermediate_size": 16},
    "roberta": {"intermediate_size": 16, "type_vocab_size": 1},
    "xlm-roberta": {"intermediate_size": 16, "type_vocab_size": 1},
    "roberta-prelayernorm": {"intermediate_size": 16, "type_vocab_size": 1},
    "distilbert": {"hidden_dim": 16},
}


def saved(kind, folder):
    torch.manual_seed(0)
    if kind in ENCODERS:  # with the head of its pre-training, as on the hub
        config = AutoConfig.for_model(kind, **IDS, **SHAPE, **ENCODERS[kind], initializer_range=0.3)
        stock = AutoModelForMaskedLM.from_config(config).eval()
    else:
        stock = pretrained.BACKBONES[kind].stock(CONFIGS[kind]).eval()
    if kind == "bart":  # so that answers end, and at several lengths
        stock.final_logits_bias[0, 2] = 2.5
    stock.save_pretrained(folder)
    WORDS.save(folder)
    return stock
