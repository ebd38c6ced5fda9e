"""`tabenc bench train`: its rows, and its check against stock Transformers."""

import backbones
import decoders
import pytest
import torch

from tabenc.benchmark import decoding, train
from tabenc.models.structure import Structure


@pytest.fixture(params=backbones.CONFIGS)
def backbone(request, tmp_path, monkeypatch):
    monkeypatch.setattr(decoding, "EXAMPLES", 2)
    backbones.saved(request.param, tmp_path)
    return str(tmp_path)


def test_the_speed_up_is_the_ratio_of_the_medians(backbone):
    stock, tuned, own = train.benchmark_training(backbone, 1, "T2-M3-TPE-B1-E1", 2, "cpu")
    assert (stock["implementation"], own["implementation"]) == ("stock", "tabenc")
    assert own["speedup"] == pytest.approx(stock["median_ms"] / own["median_ms"])
    assert tuned["implementation"] == "stock-tuned" and tuned["decode_ms"] is None
    assert own["speedup_over_tuned"] == pytest.approx(tuned["median_ms"] / own["median_ms"])
    assert tuned["peak_mib"] < stock["peak_mib"]
    assert own["steps"] == 2 and own["error"] < 1e-3
    assert 0 < own["peak_mib"] < stock["peak_mib"]
    assert stock["decode_ms"] is None and own["decode_ms"] > 0


def test_a_model_that_differs_from_the_stock_one_is_not_timed(backbone, monkeypatch):
    monkeypatch.setattr(Structure, "forward", lambda *_: torch.arange(16.0))
    with pytest.raises(RuntimeError, match="differ from stock"):
        train.benchmark_training(backbone, 1, "T2-M3-TPE-B1-E1", 2, "cpu")


def test_a_language_model_is_timed_beside_peft_on_the_same_loss(tmp_path, monkeypatch):
    monkeypatch.setattr(decoding, "EXAMPLES", 2)
    decoders.saved("llama", tmp_path)
    stock, tuned, own = train.benchmark_training(str(tmp_path), 2, "TCSV-M0-TPE-B0-E0", 1, "cpu", 4)
    assert {row["precision"] for row in (stock, tuned, own)} == {"fp32"}
    assert stock["warm_up_loss"] == pytest.approx(tuned["warm_up_loss"], rel=1e-4)
    assert own["error"] < 1e-3 and own["lora_rank"] == 4 and own["decode_ms"] > 0
