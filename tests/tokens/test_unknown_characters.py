"""The warning about characters that a tokenizer cannot represent."""

import backbones
from tokenizers import Tokenizer, models, pre_tokenizers

from tabenc.config.run import Model
from tabenc.core.table import Example, Table
from tabenc.encoding.grid import PUBLISHED
from tabenc.tokens.reader import Reader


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
    assert "ô" in caplog.text and "rivers" in caplog.text and "1 of the answers" in caplog.text
