"""`tabenc bench attention`: its rows, its check of each contender, and its refusals."""

import csv
import io

import pytest
import torch

from tabenc.benchmark import contenders, timing
from tabenc.benchmark.attention import benchmark_attention, long_table
from tabenc.core.errors import TabencError

SMALL = {"masks": ["M3"], "tokens": [128], "heads": 2, "width": 8, "device_name": "cpu"}


@pytest.fixture(autouse=True)
def few_samples(monkeypatch):
    monkeypatch.setattr(timing, "MOST", 1)


def test_the_command_prints_and_writes_the_same_csv(cli, tmp_path):
    out = tmp_path / "new" / "attention.csv"
    options = "--mask m3 --tokens 96 --heads 2 --width 8 --bias --device cpu --out"
    printed = cli("bench", "attention", *options.split(), out).stdout
    assert printed == out.read_text()
    rows = {
        (row["pass"], row["implementation"]): row for row in csv.DictReader(io.StringIO(printed))
    }
    assert len(rows) == 6
    for (direction, _), row in rows.items():
        assert (row["mask"], row["tokens"]) == ("M3", "96") and "threads" in row["hardware"]
        median, baseline = float(row["median_ms"]), float(rows[direction, "sdpa"]["median_ms"])
        assert 0 < float(row["p25_ms"]) <= median <= float(row["p75_ms"])
        assert float(row["speedup"]) == pytest.approx(baseline / median, rel=2e-3)
        assert float(row["peak_mib"]) > 0 and float(row["setup_ms"]) >= 0


@pytest.mark.parametrize("columns", [1, 8, 15])
def test_the_table_has_32_tokens_a_row_whatever_its_width(columns):
    table = long_table(512, columns, 2, torch.device("cpu"))
    assert table.role.shape == (2, 512) and table.col.max() == columns
    assert table.row[0].bincount()[1:-1].unique().tolist() == [32]


def test_the_sparse_kernel_has_no_speedup_without_the_baseline():
    rows = list(benchmark_attention(**SMALL, implementations=["tabenc-sparse"], dropout=0.1))
    assert [(row["kernel"], row["speedup"]) for row in rows] == [("sparse", None)] * 2


def test_inference_is_one_pass_that_records_no_gradients(monkeypatch):
    outputs = []

    def watched(*given, **_):
        attend = contenders.attention_for(*given)
        return lambda *tensors: outputs.append(attend(*tensors)) or outputs[-1]

    monkeypatch.setitem(contenders.CONTENDERS, "sdpa", watched)
    (row,) = benchmark_attention(**SMALL, implementations=["sdpa"], bias=True, inference=True)
    assert row["pass"] == "inference" and row["peak_mib"] > 0
    assert outputs and not any(out.requires_grad for out in outputs)


@pytest.mark.parametrize("inference", [False, True])
def test_a_contender_with_the_wrong_mask_is_not_timed(monkeypatch, inference):
    def wrong(coordinates, mask, biased, heads, **_):
        return contenders.attention_for(coordinates, "M5", biased, heads)

    monkeypatch.setitem(contenders.CONTENDERS, "tabenc", wrong)
    with pytest.raises(RuntimeError, match="tabenc is wrong"):
        next(benchmark_attention(**SMALL, inference=inference))


def test_a_sparse_contender_that_is_wrong_only_with_dropout_is_not_timed(monkeypatch):
    def wrong(*given, **_):
        right = contenders.attention_for(*given, "sparse")
        return lambda query, key, value, bias, _, scale: right(query, key, value, bias, 0.0, scale)

    monkeypatch.setitem(contenders.CONTENDERS, "tabenc", wrong)
    assert list(benchmark_attention(**SMALL))[-1]["kernel"] == "sparse"
    with pytest.raises(RuntimeError, match="tabenc is wrong"):
        next(benchmark_attention(**SMALL, dropout=0.1))


def test_peak_memory_counts_tensors_that_are_freed_again():
    def call():
        return (torch.ones(2**18) + torch.ones(2**18)).sum().item()

    result, peak = timing.with_peak_memory(call, torch.device("cpu"))
    assert result == 2**19
    assert peak == pytest.approx(3 * 2**20, rel=0.01)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"masks": ["M9"]}, "--mask is one of M0, "),
        ({"implementations": ["quick"]}, "--implementation is one of sdpa, "),
        ({"implementations": ["flex"]}, "only on a GPU"),
        ({"tokens": [0]}, "--tokens must be from 64"),
        ({"dropout": 1.0}, "--dropout must be"),
        ({"dropout": float("nan")}, "--dropout must be"),
        ({"tokens": [65_536]}, "dense attention would hold"),
        ({"tokens": [65_536], "implementations": ["tabenc"], "heads": 64}, "check against float64"),
    ],
)
def test_bad_options_are_refused_before_any_work(options, message):
    with pytest.raises(TabencError, match=message):
        next(benchmark_attention(**SMALL | options))
