"""Stock Transformers is the oracle, with small backbones that are saved as pretrained ones are."""

import json
import os
import shutil

import backbones
import pytest
import tiny
import torch
import transformers
from transformers import GenerationConfig

from tabenc.config.run import Model
from tabenc.core.errors import TabencError
from tabenc.core.table import Example, Table
from tabenc.encoding.grid import Encoding
from tabenc.models import model_io

EXAMPLES = [
    Example(
        str(n), Table(["c0", "c1"], [[str(n), str(i)] for i in range(n)]), f"c{n}", ["1"] * (n % 3)
    )
    for n in range(1, 13)
]


@pytest.fixture(scope="module", params=backbones.CONFIGS)
def backbone(request, tmp_path_factory):
    """The stock model and its folder."""
    folder = tmp_path_factory.mktemp(request.param)
    return backbones.saved(request.param, folder), folder


def build(folder, encoding, zeroed=False):
    torch.manual_seed(0)
    model = model_io.build(
        Encoding.parse(encoding), Model(backbone=str(folder), max_answer_tokens=8)
    )
    for parameter in model.structure.parameters():
        parameter.data.zero_() if zeroed else parameter.data.normal_()
    return model.eval()


@pytest.mark.parametrize("encoding", ["T0-M0-TPE-B0-E0", "T2-M0-TPE-B1-E1"])
def test_with_the_additions_at_zero_the_logits_are_the_stock_models(backbone, encoding):
    stock, folder = backbone
    model = build(folder, encoding, zeroed=True)
    tokens, labels = tiny.batch(model, *EXAMPLES)
    expected = stock(tokens[0], attention_mask=tokens[2] > 0, labels=labels).logits
    found = model(tokens, labels)
    torch.testing.assert_close(found[labels >= 0], expected[labels >= 0], atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("other", ["M3-TPE-B0-E0", "M0-CPE-B0-E0", "M0-TPE-B1-E0", "M0-TPE-B0-E1"])
def test_each_factor_acts_on_a_pretrained_backbone(backbone, other):
    plain, changed = (build(backbone[1], f"T2-{name}") for name in ("M0-TPE-B0-E0", other))
    batch = tiny.batch(changed, *EXAMPLES)
    assert (plain(*tiny.batch(plain, *EXAMPLES)) - changed(*batch)).abs().max() > 1e-3
    alone = changed(*tiny.batch(changed, EXAMPLES[1]))[0]
    torch.testing.assert_close(changed(*batch)[1, : len(alone)], alone, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("beams", [1, 3, 5])
def test_beam_search_finds_what_generate_finds(backbone, beams):
    stock, folder = backbone
    model = build(folder, "T2-M0-TPE-B0-E0", zeroed=True)
    tokens, _ = tiny.batch(model, *EXAMPLES)
    start = stock.config.decoder_start_token_id
    ids = {"pad_token_id": 1, "eos_token_id": 2, "decoder_start_token_id": start}
    stock.generation_config = GenerationConfig(num_beams=beams, max_new_tokens=8, **ids)
    rows = stock.generate(tokens[0], attention_mask=tokens[2] > 0)[:, 1:].tolist()
    expected = [row[: row.index(2)] if 2 in row else row for row in rows]
    if stock.config.model_type == "bart":
        assert len(set(map(len, expected))) > 1
    with torch.no_grad():
        assert model.generate(tokens, beams) == expected


def test_a_saved_model_works_after_it_is_moved_and_its_backbone_deleted(backbone, tmp_path):
    shutil.copytree(backbone[1], tmp_path / "backbone")
    model = build(tmp_path / "backbone", "T2-M5-CPE-B1-E1")
    model_io.save(model, tmp_path / "saved")
    shutil.rmtree(tmp_path / "backbone")
    moved = (tmp_path / "saved").rename(tmp_path / "moved")
    files = {path.name for path in moved.iterdir()}
    assert files == {"config.json", "model.safetensors", "tokenizer.json"}
    batch = tiny.batch(model, *EXAMPLES)
    assert torch.equal(model_io.load(moved)(*batch), model(*batch))
    with pytest.raises(ValueError, match="tabenc"):
        transformers.AutoModel.from_pretrained(moved)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 4}, "upgrade tabenc"),
        ({"model_type": "bart"}, "not saved by tabenc"),
        ({"encoding": "T2-M9-TPE-B1-E1"}, "mask M9.*--extensions"),
        ({"encoding": "T2-M2-TPE-B1-E1"}, "definition.* mask M2"),
        ({"encoding": "T2-M1-TPE-B0-E1"}, "definition.* relations B0"),
        ({"settings": {"bias_per_head": False}}, "weights of another"),
    ],
)
def test_a_folder_that_is_not_what_it_says_is_refused(tmp_path, change, message):
    model_io.save(tiny.model("T2-M1-TPE-B1-E1"), tmp_path / "model")
    config = tmp_path / "model" / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | change))
    with pytest.raises(TabencError, match=message):
        model_io.load(tmp_path / "model")


def test_whoever_may_read_a_saved_config_may_read_its_weights(tmp_path):
    usual = os.umask(0o022)
    try:
        model_io.save(tiny.model("TAPAS"), tmp_path / "model")
    finally:
        os.umask(usual)
    assert {path.stat().st_mode & 0o777 for path in (tmp_path / "model").iterdir()} == {0o644}


def test_damaged_weights_are_refused(tmp_path):
    model_io.save(tiny.model("TAPAS"), tmp_path / "model")
    weights = tmp_path / "model" / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-100])
    with pytest.raises(TabencError, match="is damaged"):
        model_io.load(tmp_path / "model")
