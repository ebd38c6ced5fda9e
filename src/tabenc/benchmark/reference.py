"""Attention in float64 for a sample of the queries, which is cheap at any length."""

from functools import partial

import torch
from torch import Tensor

from tabenc.attention.dropout import draw_words, dropped, gain
from tabenc.encoding.coordinates import Coordinates
from tabenc.encoding.masks import allowed
from tabenc.encoding.matching import most_counted
from tabenc.encoding.relations import PAPER_RELATIONS, Relations

OPENING = 64  # tokens at the start of the input, all of which are sampled


def sample(tokens: int, device: torch.device) -> Tensor:
    """Queries of every role: the question, the markers and the header, then all along the table."""
    along = torch.linspace(OPENING - 1, tokens - 1, 64).long()
    return torch.cat([torch.arange(OPENING), along]).unique().to(device)


def attend(
    coordinates: Coordinates,
    mask: str | None,
    inputs: list[Tensor],
    d_out: Tensor,
    sample: Tensor,
    dropout: float,
    relations: Relations = PAPER_RELATIONS,
) -> list[Tensor]:
    """The sampled queries' output, and the gradients that flow from it alone.

    From the same state of torch's generator, it drops the pairs that the sparse paths drop.
    """
    exact = [tensor.detach().double().requires_grad_() for tensor in inputs[: None if mask else 3]]
    query, key, value, *bias = exact
    queries, keys = coordinates.pairs()
    queries = queries.each(lambda array: array[:, sample])
    scores = query[:, :, sample] @ key.mT * query.shape[-1] ** -0.5
    if bias:
        numbers = relations.number(queries, keys)
        one_hot = torch.nn.functional.one_hot(numbers, relations.size).double()
        scores = scores + (one_hot @ bias[0].T).movedim(-1, 1)
    if mask:
        seen = allowed(mask, queries, keys)
        scores = scores.masked_fill(~seen[:, None], -torch.inf)
    if bias and "balance" in relations.parts:
        alike = (one_hot * seen[..., None]).sum(2).gather(2, numbers)
        scores = scores - (alike / most_counted(numbers)).clamp(min=1).log()[:, None]
    weights = scores.softmax(-1)
    if dropout:
        batch, heads, tokens, _ = query.shape
        as_query, as_key = draw_words(batch, tokens, heads, query.device).permute(3, 0, 2, 1)
        drop = dropped(as_query[:, :, sample, None], as_key[:, :, None], dropout)
        weights = weights.masked_fill(drop, 0) * gain(dropout)
    out = weights @ value
    return [out.detach(), *torch.autograd.grad(out, exact, d_out[:, :, sample].double())]


def error(results: list[Tensor], expected: list[Tensor]) -> float:
    """The largest relative error of any token, so that a few wrong tokens cannot hide."""
    errors = []
    for result, want in zip(results, expected, strict=False):
        norm = partial(torch.linalg.vector_norm, dim=(1, 3) if want.ndim == 4 else None)
        size = norm(want)
        errors.append((norm(result.detach() - want) / (size + 1e-3 * size.max())).max())
    return torch.stack(errors).max().item()
