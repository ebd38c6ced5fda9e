"""Backbones as people have them on disk."""

import backbones
import pytest
import torch
from tokenizers import Tokenizer

from tabenc.config.run import Model
from tabenc.core.errors import TabencError
from tabenc.encoding.grid import PUBLISHED
from tabenc.models import model_io


def built(folder):
    return model_io.build(PUBLISHED["TAPEX"], Model(backbone=str(folder)))


def test_a_special_token_may_lack_an_embedding_and_a_word_may_not(tmp_path):
    stock = backbones.saved("bart", tmp_path)
    tokenizer = Tokenizer.from_file(file := str(tmp_path / "tokenizer.json"))
    tokenizer.add_special_tokens(["<one more>"])
    tokenizer.save(file)
    assert torch.equal(built(tmp_path).backbone.lm_head.weight, stock.lm_head.weight)

    backbones.saved("bart", other := tmp_path / "other")
    tokenizer.add_tokens(["heron"])
    tokenizer.save(str(other / "tokenizer.json"))
    with pytest.raises(TabencError, match="more tokens than"):
        built(other)


def test_shards_give_the_same_weights(tmp_path):
    stock = backbones.saved("bart", tmp_path)
    (tmp_path / "model.safetensors").unlink()
    stock.save_pretrained(tmp_path, max_shard_size="90KB")
    assert len(list(tmp_path.glob("*.safetensors"))) > 1
    found = built(tmp_path).backbone.state_dict()
    assert all(torch.equal(found[name], one) for name, one in stock.state_dict().items())


def test_a_folder_with_no_tokenizer_says_to_save_it(tmp_path):
    backbones.saved("bart", tmp_path)
    (tmp_path / "tokenizer.json").unlink()
    with pytest.raises(TabencError, match="save the tokenizer"):
        built(tmp_path)
