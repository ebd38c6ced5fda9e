"""The forward and the backward pass: allocate the results, and launch each part's kernels."""

import torch
from torch import Tensor

from tabenc.attention.dropout import draw_words, gain, threshold
from tabenc.attention.split import split
from tabenc.attention.triton import launch
from tabenc.encoding.paper_relations import RELATIONS


def forward(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    bias: Tensor | None,
    slots: Tensor,
    marks: Tensor,
    sizes: Tensor,
    rules: Tensor,
    mask: str,
    dropout: float,
    scale: float,
) -> tuple[Tensor, Tensor, Tensor]:
    """The output, each query's log₂ of its total weight, and dropout's words."""
    query, key, value = map(_tokens_first, (query, key, value))
    batch, heads, tokens, _ = query.shape
    steps = _steps("forward", query, bias, mask, dropout)
    out, log_total, words = forward_results(query, dropout)
    spare = _spare(steps[-1], log_total)
    terms = _terms(bias, log_total, words, dropout, scale)
    with torch.cuda.device(query.get_device()):  # Triton launches on the current device
        for step in steps:
            spares = step.spares(tokens)
            plan = slots, marks, sizes, rules, tokens, spares
            grid = step.grid(step.items(tokens), batch)
            step.attend(grid, query, key, value, out, log_total, spare, *plan, *terms)
        if spares > 1:
            step.merge((launch.MERGERS, heads, batch), out, log_total, spare, *plan)
    return out, log_total, words


def backward(
    d_out: Tensor,
    out: Tensor,
    log_total: Tensor,
    words: Tensor,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    bias: Tensor | None,
    slots: Tensor,
    marks: Tensor,
    sizes: Tensor,
    rules: Tensor,
    mask: str,
    dropout: float,
    scale: float,
) -> list[Tensor]:
    """The gradients of the query, the key, the value and, if there is one, the bias."""
    query, key, value, out, d_out = map(_tokens_first, (query, key, value, out, d_out))
    batch, heads, tokens, _ = query.shape
    *_, last = steps = _steps("backward", query, bias, mask, dropout)
    summaries = log_total.new_empty(batch, heads, tokens, 4)
    gradients = [empty_tokens_first(query) for _ in range(3)]
    spare = _spare(last, log_total)
    terms = _terms(bias, log_total, words, dropout, scale)
    # Each program writes its own terms of the bias's gradient, 16 numbers, and torch adds them.
    items = [step.items(tokens) for step in steps]
    d_biases = [spare] * len(steps)
    if bias is not None:
        d_bias = spare.new_empty(sum(items), batch, heads, 16)
        d_biases = [d_bias, d_bias[items[0] :]][: len(steps)]
    with torch.cuda.device(query.get_device()):
        grid = last.grid(-(-tokens // last.variant.own), batch)
        last.summarise(grid, out, d_out, log_total, words, summaries, tokens)
        for step, count, part_d_bias in zip(steps, items, d_biases, strict=True):
            spares = step.spares(tokens)
            plan = slots, marks, sizes, rules, tokens, spares
            tensors = query, key, value, d_out, summaries, *gradients, part_d_bias, spare
            step.attend(step.grid(2 * count, batch), *tensors, *plan, *terms)
        if spares > 1:
            last.merge((launch.MERGERS, heads, batch), *gradients, spare, *plan)
    if bias is not None:
        gradients.append(d_bias[..., :RELATIONS].sum_to_size(bias.shape))
    return gradients


def forward_results(query: Tensor, dropout: float) -> tuple[Tensor, Tensor, Tensor]:
    batch, heads, tokens, _ = query.shape
    log_total = query.new_empty(batch, heads, tokens, dtype=torch.float32)
    if dropout:
        return empty_tokens_first(query), log_total, draw_words(batch, tokens, heads, query.device)
    return empty_tokens_first(query), log_total, query.new_empty(1, dtype=torch.int32)


def empty_tokens_first(like: Tensor) -> Tensor:
    _, heads, tokens, width = like.shape
    return like.new_empty_strided(like.shape, (tokens * heads * width, width, heads * width, 1))


def _tokens_first(tensor: Tensor) -> Tensor:
    """The tensor, with (batch, tokens, heads, width) as its order in memory, and aligned."""
    _, heads, tokens, width = tensor.shape
    strides = (tokens * heads * width, width, heads * width, 1)
    if tensor.stride() == strides and tensor.data_ptr() % 16 == 0:
        return tensor
    return empty_tokens_first(tensor).copy_(tensor)


def _steps(
    direction: str, query: Tensor, bias: Tensor | None, mask: str, dropout: float
) -> list[launch.PartKernels]:
    _, heads, tokens, width = query.shape
    kind = (
        tokens <= launch.SHORT,
        heads,
        width,
        bias is not None,
        dropout > 0,
        query.dtype,
        query.device,
    )
    return launch.steps(direction, split(mask), *kind)


def _terms(
    bias: Tensor | None, stand_in: Tensor, words: Tensor, dropout: float, scale: float
) -> tuple[Tensor, int, Tensor, int, float, float]:
    """The last arguments of both kernels. With no bias, a tensor of its type stands in, unread."""
    stride = RELATIONS if bias is not None and bias.shape[0] > 1 else 0
    table = stand_in if bias is None else bias.contiguous()
    return table, stride, words, threshold(dropout), gain(dropout), scale


def _spare(step: launch.PartKernels, log_total: Tensor) -> Tensor:
    """Room for the shares of the hubs' results or, where there are none, a stand-in."""
    batch, heads, tokens = log_total.shape
    rows = batch * heads * step.spares(tokens) * step.variant.own
    return log_total.new_empty(rows * step.variant.spare) if rows else log_total
