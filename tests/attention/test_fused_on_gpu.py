"""What only a GPU can show of the Triton kernels: long inputs, memory, graphs and repeatability."""

import pytest
import torch
from attention_cases import SPARSE_MASKS, batch_of, check, example, inputs, of_length

from tabenc.attention.choose import attention_for, can_capture

pytestmark = pytest.mark.gpu
MASKS = ["M0", *SPARSE_MASKS]
HEADS, WIDTH = 12, 64


def step(coordinates, mask, tensors, dropout):
    biased = len(tensors) > 3
    attention = attention_for(coordinates, mask, biased, HEADS, "sparse")
    out = attention(*tensors[:3], tensors[3] if biased else None, dropout, 0.2)
    return out.detach(), *torch.autograd.grad(out, tensors, out.detach())


@pytest.mark.parametrize("mask", MASKS)
@pytest.mark.parametrize(("bias_heads", "dropout"), [(0, 0.0), (12, 0.1)])
def test_long_tables_with_the_heads_of_bart(mask, bias_heads, dropout):
    tables = of_length(1537, columns=5), example(9, 40, question=150)
    coordinates = batch_of(*tables, device="cuda")
    attention = attention_for(coordinates, mask, bias_heads > 0, 12, "sparse")
    check(attention, coordinates, mask, 12, 64, bias_heads, dropout, torch.bfloat16, True)


@pytest.mark.parametrize(
    ("heads", "width", "tokens", "dtype"),
    [
        (2, 128, 600, torch.bfloat16),
        (4, 32, 200, torch.bfloat16),
        (3, 24, 600, torch.float16),
        (12, 64, 600, torch.float32),
    ],
)
def test_other_heads_and_types(heads, width, tokens, dtype):
    coordinates = batch_of(of_length(tokens), example(2, 5), device="cuda")
    attention = attention_for(coordinates, "M5", True, heads, "sparse")
    check(attention, coordinates, "M5", heads, width, heads, 0.1, dtype, True)


@pytest.mark.parametrize("mask", ["M0", "M1", "M3"])
@pytest.mark.parametrize("bias_heads", [0, HEADS])
def test_memory_is_linear_up_to_the_longest_input(mask, bias_heads):
    def peak(tokens):
        coordinates = batch_of(of_length(tokens - 1, columns=8), padding=1, device="cuda")
        tensors = inputs(coordinates, HEADS, WIDTH, bias_heads, torch.bfloat16)
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        assert all(x.isfinite().all() for x in step(coordinates, mask, tensors, 0.1))
        return torch.cuda.max_memory_allocated() - before

    assert peak(32_768) < 4.8 * peak(8192)


def test_the_generator_state_decides_every_bit():
    coordinates = batch_of(of_length(3000), example(9, 7), device="cuda")
    tensors = inputs(coordinates, HEADS, WIDTH, HEADS, torch.bfloat16)
    state = torch.cuda.get_rng_state()
    first, second = (step(coordinates, "M1", tensors, 0.1) for _ in range(2))
    torch.cuda.set_rng_state(state)
    assert all(map(torch.equal, first, step(coordinates, "M1", tensors, 0.1)))
    assert not torch.equal(first[0], second[0])


def test_a_graph_follows_new_tables_and_draws_new_dropout():
    tables = [of_length(300), example(4, 9)], [example(2, 2, question=40), of_length(300, 7)]
    coordinates, later = (batch_of(*pair, device="cuda") for pair in tables)
    tensors = inputs(coordinates, HEADS, WIDTH, HEADS, torch.bfloat16)
    assert can_capture("M1", True, 2, 300, HEADS, "cuda", "sparse")
    step(coordinates, "M1", tensors, 0.1)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        replayed = step(coordinates, "M1", tensors, 0.1)
    for fixed, new in zip(coordinates, later, strict=True):
        fixed.copy_(new)
    for seed in (1, 2):
        torch.manual_seed(seed)
        graph.replay()
        torch.manual_seed(seed)
        assert all(map(torch.equal, replayed, step(later, "M1", tensors, 0.1)))
