"""Tiny random decoder-only models, saved as pretrained ones are, with a tokenizer like GPT-2's."""

from functools import cache

import tokenizers
import torch
from tokenizers import decoders, models, pre_tokenizers, processors, trainers
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

from tabenc.config.run import Model
from tabenc.core.table import Example, Table
from tabenc.encoding.grid import Encoding
from tabenc.models import model_io

SPECIAL = BEGIN, END, TURN = "<|begin|>", "<|end|>", "<|turn|>"
CHAT = (
    "{{ bos_token }}{% for one in messages %}<|turn|>{{ one.role }}\n{{ one.content }}<|end|>\n"
    "{% endfor %}{% if add_generation_prompt %}<|turn|>assistant\n{% endif %}"
)
CORPUS = [
    "Question: select c0 from w where c1 = 12\nTable:\n| c0 | c1 |\n| --- |\n\nAnswer: 7 | 3\n",
    '<table>\n<tr><th>c2</th></tr>\n<tr><td>4</td><td>5</td></tr>\n[\n{"c0": "1", "c1": "2"},\n',
    'a,"b","c"\n',
]
LLAMA = {"intermediate_size": 32, "num_key_value_heads": 2, "head_dim": 8}
SHAPES = {
    "gpt2": {"n_positions": 256},
    "llama": LLAMA,
    "mistral": LLAMA,
    "qwen2": LLAMA | {"tie_word_embeddings": True},
    "qwen3": LLAMA,
    "smollm3": LLAMA | {"no_rope_layer_interval": 2},
}
TABLE = Table(["c0", "c1", "c2"], [["1", "2 3", "4"], ["5", "6", "7 8 9"], ["10", "", "x"]])
EXAMPLES = [
    Example(
        str(n), Table(TABLE.header, TABLE.rows[: 1 + n % 3]), f"select c{n} " * n, ["12"] * (n % 4)
    )
    for n in range(1, 9)
]


@cache
def tokenizer():
    backend = tokenizers.Tokenizer(models.BPE())
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    options = {"special_tokens": list(SPECIAL), "initial_alphabet": alphabet}
    backend.train_from_iterator(CORPUS, trainers.BpeTrainer(show_progress=False, **options))
    backend.post_processor = processors.TemplateProcessing(
        f"{BEGIN} $A", special_tokens=[(BEGIN, 0)]
    )
    named = {"bos_token": BEGIN, "eos_token": END, "chat_template": CHAT}
    return PreTrainedTokenizerFast(tokenizer_object=backend, **named)


def saved(kind, folder, seed=0, shard="1GB", **changes):
    """The stock model, which is also in `folder`."""
    shape = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4}
    ids = {"vocab_size": len(tokenizer()), "bos_token_id": 0, "eos_token_id": 1, "pad_token_id": 2}
    given = shape | ids | {"initializer_range": 0.25} | SHAPES.get(kind, {}) | changes
    torch.manual_seed(seed)
    stock = AutoModelForCausalLM.from_config(AutoConfig.for_model(kind, **given)).eval()
    stock.save_pretrained(folder, max_shard_size=shard)
    tokenizer().save_pretrained(folder)
    return stock


def model(folder, encoding, trained=False, zero_shot=False, **settings):
    """With `trained`, all that starts at zero is random."""
    torch.manual_seed(0)
    given = Model.check({"backbone": str(folder), "max_answer_tokens": 8} | settings, "test")
    built = model_io.build(Encoding.parse(encoding), given, zero_shot).eval()
    for parameter in built.parameters() if trained else ():
        if parameter.requires_grad and not parameter.any():
            parameter.data.normal_(std=0.3)
    return built
