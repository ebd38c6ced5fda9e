"""The PyTorch sparse path against attention written out in float64."""

from unittest import mock

import pytest
import torch
from attention_cases import (
    SHAPES,
    SPARSE_MASKS,
    batch_of,
    check,
    example,
    examples,
    inputs,
    of_length,
)
from hypothesis import given
from hypothesis import strategies as st
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from tabenc.attention.cpu import blocks
from tabenc.attention.cpu.blockwise import BlockwiseAttention
from tabenc.attention.split import KNOWN_PIECES
from tabenc.encoding import masks


def check_blockwise(coordinates, mask, **options):
    attention = BlockwiseAttention(coordinates, mask, heads=2)
    check(attention, coordinates, mask, **{"dtype": torch.float64, **options})


@pytest.mark.parametrize("mask", ["M0", *SPARSE_MASKS])
@pytest.mark.parametrize("bias_heads", [0, 2])
@pytest.mark.parametrize("shape", SHAPES)
def test_awkward_tables(mask, bias_heads, shape):
    check_blockwise(batch_of(*SHAPES[shape](), padding=5), mask, bias_heads=bias_heads)


@given(
    tables=st.lists(examples, min_size=1, max_size=3),
    padding=st.integers(0, 9),
    mask=st.sampled_from(["M0", *SPARSE_MASKS]),
    bias_heads=st.integers(0, 2),
    dropout=st.sampled_from([0.0, 0.3]),
    max_scores=st.sampled_from([2**9, 2**11, 2**20]),
)
def test_any_batch_in_blocks_of_any_size(tables, padding, mask, bias_heads, dropout, max_scores):
    with mock.patch.object(blocks, "MAX_SCORES", max_scores):
        coordinates = batch_of(*tables, padding=padding)
        check_blockwise(coordinates, mask, bias_heads=bias_heads, dropout=dropout)


@given(
    tables=st.lists(examples, min_size=1, max_size=3),
    padding=st.integers(0, 9),
    mask=st.sampled_from(SPARSE_MASKS),
    long_group=st.integers(1, 12),
    terms=st.sampled_from([{}, {}, {"bias_heads": 2}, {"dropout": 0.3}]),
)
def test_any_batch_with_groups_that_count_as_long(tables, padding, mask, long_group, terms):
    with mock.patch.object(blocks, "LONG_GROUP", long_group):
        check_blockwise(batch_of(*tables, padding=padding), mask, **terms)


@given(table=examples, pieces=st.sets(st.sampled_from(KNOWN_PIECES[2:])), bias=st.integers(0, 1))
def test_a_users_own_union_of_known_pieces(table, pieces, bias):
    union = masks.either_global, *(piece for piece in KNOWN_PIECES if piece in pieces)
    with mock.patch.dict(masks.MASKS, OWN=union), mock.patch.object(blocks, "LONG_GROUP", 3):
        check_blockwise(batch_of(table, padding=1), "OWN", bias_heads=bias)


@pytest.mark.parametrize("mask", ["M1", "M2", "M4"])
@pytest.mark.parametrize("extra", [-1, 0, 1, 500])
@pytest.mark.parametrize("dtype", [torch.float64, torch.bfloat16])
def test_columns_on_both_sides_of_the_flash_kernels_length(mask, extra, dtype):
    column = example(blocks.LONG_GROUP + extra - 1, 1, markers="T0", words=(1,))
    coordinates = batch_of(column, example(2, 3), padding=1)
    groups, _ = BlockwiseAttention(coordinates, mask, 2).work(plain=True)
    assert len(groups) == (extra >= 0)
    check_blockwise(coordinates, mask, dtype=dtype)


@pytest.mark.parametrize("mask", SPARSE_MASKS)
@pytest.mark.parametrize("tokens", [15, 16, 17, 31, 32, 33])
def test_lengths_around_a_block(mask, tokens, monkeypatch):
    monkeypatch.setattr(blocks, "MAX_SCORES", 2 * 16 * 16)
    monkeypatch.setattr(blocks, "MAX_VECTORS", 2 * 16)
    check_blockwise(batch_of(of_length(tokens, columns=1)), mask, bias_heads=2)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_precisions_under_autocast(dtype):
    coordinates = batch_of(example(5, 4), example(2, 3))
    with torch.autocast("cpu", enabled=dtype == torch.bfloat16):
        check_blockwise(coordinates, "M4", bias_heads=1, dropout=0.1, dtype=dtype, width=32)


def test_a_batch_row_of_padding_alone():
    coordinates = batch_of(example(2, 2), example(2, 2))
    for array in coordinates:
        array[0] = 0
    check_blockwise(coordinates, "M1", bias_heads=2)


@pytest.mark.parametrize("biased", [False, True])
def test_huge_scores_stay_finite(biased, monkeypatch):
    monkeypatch.setattr(blocks, "LONG_GROUP", 4)
    coordinates = batch_of(example(4, 3), padding=3)
    query, key, value, *bias = tensors = inputs(coordinates, 2, 16, 2 * biased, torch.float32)
    attention = BlockwiseAttention(coordinates, "M1", 2)
    out = attention(query * 300, key * 300, value, *bias or [None], 0.0, 1.0)
    assert all(x.isfinite().all() for x in (out, *torch.autograd.grad(out.sum(), tensors)))


def test_the_generator_state_decides_every_bit():
    coordinates = batch_of(example(40, 5), example(9, 7))
    tensors = inputs(coordinates, 4, 16, 4, torch.float32)

    def step():
        out = BlockwiseAttention(coordinates, "M1", 4)(*tensors, 0.1, 0.25)
        return out, *torch.autograd.grad(out.square().sum(), tensors)

    state = torch.get_rng_state()
    first, second = step(), step()
    torch.set_rng_state(state)
    assert all(map(torch.equal, first, step()))
    assert not torch.equal(first[0], second[0])


class LargestTensor(TorchDispatchMode):
    size = 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **kwargs or {})
        sizes = [leaf.numel() for leaf in tree_leaves(result) if isinstance(leaf, torch.Tensor)]
        self.size = max([self.size, *sizes])
        return result


def test_long_columns_are_neither_built_whole_nor_kept():
    coordinates = batch_of(example(1500, 2, markers="T0", words=(1,)))
    tensors = inputs(coordinates, 1, 8, 1, torch.float32)
    kept = []
    keep = torch.autograd.graph.saved_tensors_hooks(lambda x: kept.append(x) or x, lambda x: x)
    with LargestTensor() as largest, keep:
        BlockwiseAttention(coordinates, "M1", 1)(*tensors, 0.1, 1.0).sum().backward()
    assert largest.size <= blocks.MAX_SCORES < 1500**2
    assert sum(tensor.numel() for tensor in kept) < 5 * tensors[0].numel()
