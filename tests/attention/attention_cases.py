"""Batches of awkward tables, and attention written out in float64 to compare a kernel with."""

import random

import torch
from hypothesis import strategies as st

from tabenc.attention.dropout import draw_words, dropped
from tabenc.core.table import Table
from tabenc.encoding.coordinates import Coordinates
from tabenc.encoding.masks import allowed
from tabenc.encoding.paper_relations import RELATIONS, relation
from tabenc.tokens.sequence import lay_out
from tabenc.tokens.tokenizer import Tokenizer

SPARSE_MASKS = ["M1", "M2", "M3", "M4", "M5", "M6"]
TOLERANCE = {torch.float64: 1e-10, torch.float32: 2e-5, torch.float16: 4e-3, torch.bfloat16: 3e-2}
WORDS = Tokenizer.load("words")


def example(rows, columns, question=3, markers="T2", words=(0, 1, 1, 2), seed=0):
    """The coordinates of a table whose cells each hold one of `words` many words."""
    choose = random.Random(seed).choice
    header, *body = (
        [" ".join(["7"] * choose(words)) for _ in range(columns)] for _ in range(rows + 1)
    )
    table = Table(header, body)
    return lay_out(WORDS, markers, table, " ".join(["select"] * question)).coordinates


def of_length(tokens, columns=3, question=3):
    """A table cut short, so that the input has exactly so many tokens, `</s>` among them."""
    whole = example(tokens // columns, columns, question, seed=tokens)
    return Coordinates(*(array[[*range(tokens - 1), -1]] for array in whole))


def batch_of(*examples, padding=0, device="cpu"):
    tokens = max(len(one.role) for one in examples) + padding
    batch = torch.zeros(3, len(examples), tokens, dtype=torch.int64)
    for number, one in enumerate(examples):
        for axis, array in enumerate(one):
            batch[axis, number, : len(array)] = torch.from_numpy(array)
    return Coordinates(*batch.to(device))


def written_out(coordinates, mask, query, key, value, bias, drop, dropout, scale):
    scores = query @ key.mT * scale
    if bias is not None:
        scores = scores + bias[:, relation(*coordinates.pairs())].transpose(0, 1)
    weights = scores.exp() * allowed(mask, *coordinates.pairs())[:, None]
    total = weights.sum(-1, keepdim=True)
    total = torch.where(total > 0, total, 1)
    weights, log_total = weights / total, total.log()
    if drop is not None:
        weights = weights * ~drop / (1 - dropout)
    return weights @ value, log_total


def inputs(coordinates, heads, width, bias_heads, dtype):
    """Query, key, value and perhaps bias, laid out as the model passes them."""
    device = coordinates.role.device
    shape = (*coordinates.role.shape, heads, width)
    tensors = [torch.randn(shape, device=device).to(dtype).transpose(1, 2) for _ in range(3)]
    if bias_heads:
        exact = torch.promote_types(dtype, torch.float32)
        tensors.append(torch.randn(bias_heads, RELATIONS, device=device, dtype=exact))
    return [tensor.requires_grad_() for tensor in tensors]


def check(
    attention,
    coordinates,
    mask,
    heads=2,
    width=12,
    bias_heads=0,
    dropout=0.0,
    dtype=torch.float32,
    from_output=False,
):
    """Values at tokens and all gradients are the reference's, and nothing is NaN or infinite.

    Like FlashAttention, a kernel may work out its gradients `from_output`, which has been rounded.
    The bias's gradient adds that error up over all queries, and a token's own gradient may be small
    beside it, so for those two the reference takes on the same.
    """
    torch.manual_seed(0)
    given = inputs(coordinates, heads, width, bias_heads, dtype)
    exact = [tensor.detach().double().requires_grad_() for tensor in given]
    is_token = coordinates.is_token[:, None, :, None]
    d_out = torch.randn_like(given[0]) * is_token
    scale = 0.9 * width**-0.5

    drop = None
    if dropout:
        torch.manual_seed(1)
        a, b = draw_words(*coordinates.role.shape, heads, d_out.device).permute(3, 0, 2, 1)
        drop = dropped(a[..., :, None], b[..., None, :], dropout)
    torch.manual_seed(1)
    out = attention(*given[:3], given[3] if bias_heads else None, dropout, scale)
    bias = exact[3] if bias_heads else None
    expected, log_total = written_out(coordinates, mask, *exact[:3], bias, drop, dropout, scale)

    assert (out.shape, out.dtype) == (given[0].shape, dtype)
    assert out.isfinite().all()
    results = [out * is_token, *torch.autograd.grad(out, given, d_out)]
    wanted = [expected, *torch.autograd.grad(expected, exact, d_out.double(), retain_graph=True)]
    rounding = ((out.double() - expected) * d_out).sum(-1, keepdim=True) * from_output
    shifts = [0, *torch.autograd.grad(log_total, exact, rounding, materialize_grads=True)]
    if bias_heads:
        wanted[4] = wanted[4] - shifts[4]
    names = ["output", "query's gradient", "key's gradient", "value's gradient", "bias's gradient"]
    for name, result, want, shift in zip(names, results, wanted, shifts, strict=False):
        error = (result.double() - want).abs().max() / want.abs().max().clamp(min=1)
        assert error < TOLERANCE[dtype], f"the {name} is off by {error:.2g}"
        if want.ndim == 4:  # sizes differ far among tokens, and a hub's error would hide above
            both = want, result - (want - shift)
            size, off = (x.norm(dim=(1, 3))[coordinates.is_token] for x in both)
            error = (off / (size + size.median() / 10)).max()
            assert error < TOLERANCE[dtype], f"one token's {name} is off by {error:.2g}"


examples = st.builds(
    example,
    rows=st.integers(1, 7),
    columns=st.integers(1, 6),
    question=st.integers(0, 12),
    markers=st.sampled_from(["T0", "T1", "T2"]),
    seed=st.integers(0, 99),
)

# Each is a batch of different tables. The shorter ones end in padding.
SHAPES = {
    "one row": lambda: [example(1, 9), example(1, 2, markers="T1")],
    "one column": lambda: [example(30, 1), example(70, 1, markers="T0", words=(1,))],
    "very wide": lambda: [example(1, 37, words=(0, 1))],
    "long question": lambda: [example(2, 2, question=70), example(3, 2, question=0)],
    "long cells": lambda: [example(2, 2, words=(0, 1, 45), seed=5)],
    "no text": lambda: [example(2, 3, markers="T0", words=(0,)), example(2, 3, words=(0,))],
}
