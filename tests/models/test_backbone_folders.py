"""Backbones as people have them on disk."""

import backbones
import pytest
import torch
from tokenizers import Tokenizer, models, pre_tokenizers

from tabenc.config.run import Model
from tabenc.core.errors import TabencError
from tabenc.core.table import Example, Table
from tabenc.encoding.grid import PUBLISHED
from tabenc.models import model_io
from tabenc.tokens.reader import Reader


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


def test_characters_that_a_tokenizer_lacks_are_named(tmp_path, caplog):
    backbones.saved("t5", tmp_path)
    pieces = ["<s>", "<pad>", "</s>", "<unk>", *"▁|abcdefghijklmnopqrstuvwxyz"]
    tokenizer = Tokenizer(models.Unigram([(piece, -1.0) for piece in pieces], unk_id=3))
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    tokenizer.add_special_tokens(pieces[:4])
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    reader = Reader.load(PUBLISHED["TAPAS"], Model(backbone=str(tmp_path)))
    plain, accented = (Example("a", Table(["river"], [[x]]), "which", [x]) for x in ("po", "rhône"))
    reader.warn_of_unknown([plain], "rivers")
    assert caplog.text == ""
    reader.warn_of_unknown([plain, accented], "rivers")
    assert "lacks 1 of its characters, such as ô" in caplog.text
    assert "cannot write 1 of the answers" in caplog.text
