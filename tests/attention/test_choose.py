"""Dense attention against float64, and the choice between it and the sparse kernels."""

import pytest
import torch
from attention_cases import SPARSE_MASKS, batch_of, check, example, of_length

from tabenc.attention import choose
from tabenc.attention.choose import attention_for, can_capture, is_dense
from tabenc.attention.cpu.blockwise import BlockwiseAttention
from tabenc.attention.dense import DenseAttention
from tabenc.encoding import masks


@pytest.fixture(autouse=True)
def the_memory_of_an_h100(monkeypatch):
    monkeypatch.setattr(choose, "_memory", lambda device: 80 * 2**30)


@pytest.mark.parametrize("mask", ["M0", *SPARSE_MASKS])
@pytest.mark.parametrize("bias_heads", [0, 1, 2])
def test_dense_attention(mask, bias_heads):
    coordinates = batch_of(example(4, 3), example(1, 2, markers="T1"), padding=3)
    attention = DenseAttention(coordinates, mask, bias_heads > 0)
    check(attention, coordinates, mask, bias_heads=bias_heads, dtype=torch.float64)


@pytest.mark.parametrize("kernel", ["dense", "sparse"])
def test_dropout_drops_its_share_and_scales_the_rest(kernel):
    """With equal scores and one-hot values, the output is the matrix of weights."""
    coordinates = batch_of(of_length(200))
    torch.manual_seed(0)
    zeros, one_hot = torch.zeros(1, 4, 200, 200), torch.eye(200).expand(1, 4, -1, -1)
    attention = attention_for(coordinates, "M1", False, 4, kernel)
    plain, thinned = (attention(zeros, zeros, one_hot, None, p, 1.0) for p in (0.0, 0.25))
    visible, kept = plain > 0, thinned > 0
    torch.testing.assert_close(thinned[kept], plain[kept] / 0.75)
    assert kept[visible].float().mean() == pytest.approx(0.75, abs=0.01)
    both_heads = (kept[:, :2] & kept[:, 2:])[visible[:, :2]]
    both_ways = (kept & kept.mT)[visible & ~torch.eye(200, dtype=torch.bool)]
    for both in (both_heads, both_ways):
        assert both.float().mean() == pytest.approx(0.75**2, abs=0.015)


@pytest.mark.parametrize(
    ("tokens", "kernel", "expected"),
    [
        (64, "auto", DenseAttention),
        (2048, "auto", BlockwiseAttention),
        (64, "sparse", BlockwiseAttention),
        (2048, "dense", DenseAttention),
    ],
)
def test_length_decides_unless_the_setting_does(tokens, kernel, expected):
    assert type(attention_for(batch_of(of_length(tokens)), "M3", False, 12, kernel)) is expected


@pytest.mark.parametrize(
    ("cells", "columns", "heads", "biased", "expected"),
    [
        (1500, 20, 12, False, BlockwiseAttention),
        (1500, 1, 12, True, DenseAttention),
        (1500, 1, 64, True, BlockwiseAttention),
        (1500, 1, 64, False, DenseAttention),  # the heads share its mask
        (12_000, 1, 1, False, BlockwiseAttention),
    ],
)
def test_a_mask_that_hides_little_is_dense_on_a_cpu_while_it_fits(
    cells, columns, heads, biased, expected
):
    coordinates = batch_of(example(cells // columns, columns, markers="T0", words=(1,)))
    assert type(attention_for(coordinates, "M2", biased, heads)) is expected


@pytest.mark.parametrize(("cells", "tables", "dense"), [(4100, 8, True), (8200, 2, False)])
def test_length_and_not_the_batch_makes_a_shared_mask_too_large(cells, tables, dense, monkeypatch):
    monkeypatch.setattr(choose, "DenseAttention", lambda *_, **__: None)  # it would take 700 MB
    coordinates = batch_of(*[example(cells, 1, markers="T0", words=(1,))] * tables)
    assert tables * cells**2 > choose.MOST_SCORES
    assert (attention_for(coordinates, "M2", False, 4) is None) == dense


def test_few_heads_do_not_earn_back_the_sparse_paths_fixed_cost():
    coordinates = batch_of(of_length(1100))
    assert type(attention_for(coordinates, "M3", False, 12)) is BlockwiseAttention
    assert type(attention_for(coordinates, "M3", False, 2)) is DenseAttention


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_only_m0_without_bias_stays_dense_on_long_inputs(device, monkeypatch):
    """It alone needs no n × n tensor there."""
    monkeypatch.setattr(choose, "has_kernels", lambda device: device == "cuda")
    monkeypatch.setattr(choose, "triton_by_default", lambda *_: True)
    variants = [(mask, biased) for mask in ["M0", *SPARSE_MASKS] for biased in (False, True)]
    assert [each for each in variants if is_dense(*each, 1, 8192, 12, device)] == [("M0", False)]


def test_kernels_that_lose_on_short_inputs_still_take_long_ones(monkeypatch):
    monkeypatch.setattr(choose, "has_kernels", lambda device: True)
    monkeypatch.setattr(choose, "triton_by_default", lambda _, use="sparse": use == "sparse")
    assert [is_dense("M3", True, 1, tokens, 12, "cuda") for tokens in (256, 2048)] == [True, False]


def test_only_the_setting_takes_the_triton_kernels_while_they_are_off(monkeypatch):
    monkeypatch.setattr(choose, "has_kernels", lambda device: True)
    monkeypatch.setattr(choose, "triton_by_default", lambda *_: False)
    work = "M3", True, 1, 8192, 12, "cuda"
    assert is_dense(*work) and not is_dense(*work, "sparse")


@pytest.mark.parametrize(
    ("mask", "biased", "tokens", "dense"),
    [("M3", True, 8192, True), ("M3", True, 14_336, False), ("M3", False, 32_768, True)],
)
def test_a_gpu_leaves_dense_attention_when_it_cannot_fit(mask, biased, tokens, dense, monkeypatch):
    monkeypatch.setattr(choose, "has_kernels", lambda device: True)
    monkeypatch.setattr(choose, "triton_by_default", lambda *_: False)
    work = mask, biased, 1, tokens, 12, "cuda"
    assert is_dense(*work) == dense
    assert can_capture(*work) == (dense and not biased)  # so long a bias is not kept


def test_dropout_takes_long_m0_off_the_dense_path_of_a_cpu():
    """SDPA would build every score for it."""
    work = batch_of(of_length(4096)), "M0", False, 12
    assert type(attention_for(*work)) is DenseAttention
    assert type(attention_for(*work, dropping=True)) is BlockwiseAttention


def test_a_mask_that_holds_everything_builds_no_pairs(monkeypatch):
    monkeypatch.setitem(masks.MASKS, "ALL", (masks.everything, masks.same_row))
    coordinates = batch_of(example(5, 2), padding=2)
    attention = attention_for(coordinates, "ALL", False, 2)
    assert attention.offset.numel() == coordinates.role.numel()
    check(attention, coordinates, "ALL")


def test_a_gpu_without_the_triton_kernels_takes_dense_attention(monkeypatch):
    monkeypatch.setattr(choose, "HAS_TRITON", False)
    work = "M3", False, 1, 8192, 12, "cuda"
    assert is_dense(*work) and can_capture(*work)
    assert not is_dense(*work, "sparse") and not can_capture(*work, "sparse")


def test_a_mask_with_an_unknown_piece_is_dense_whatever_the_setting(monkeypatch):
    def near_rows(a, b):
        return a.in_table & b.in_table & (abs(a.row - b.row) <= 1)

    monkeypatch.setitem(masks.MASKS, "NEAR", (masks.either_global, near_rows))
    coordinates = batch_of(example(5, 2))
    attention = attention_for(coordinates, "NEAR", False, 2, "sparse")
    assert type(attention) is DenseAttention
    check(attention, coordinates, "NEAR")
