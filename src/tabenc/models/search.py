"""Beam search.

Transformers' own keeps a copy of the input's keys and values for every beam, reorders them at every
step, and goes on computing for examples that have finished. It also obeys the checkpoint's settings
for summaries, one of which forbids an answer that repeats itself.
"""

from itertools import takewhile
from typing import Protocol

import torch
from torch import Tensor

from tabenc.models.model import NotFiniteError
from tabenc.tokens.reader import Reader


class DecodeState(Protocol):
    """The answers of one batch while they are decoded, with the keys and values so far."""

    def next_logits(self, written: Tensor) -> Tensor:
        """The next token's logits for each beam.

        `written` holds the tokens so far, with each example's beams in adjacent rows. In the first
        call each example has one beam.
        """

    def keep(self, beams: Tensor, examples: Tensor) -> None:
        """Keep only these beams of the last call, which belong to these of its examples."""


def beam_search(
    state: DecodeState, reader: Reader, tokens: Tensor, beams: int, stop: str = ""
) -> list[list[int]]:
    """For each example, the answer with the best mean log-probability per token.

    An example is finished when its best answer is at least as good as every open beam so far.
    An answer also ends once it holds the text `stop`.
    """
    count, device, limit = tokens.shape[1], tokens.device, reader.settings.max_answer_tokens
    ends = torch.tensor(reader.ends, device=device)
    answers = torch.full((count, limit), reader.tokenizer.eos, device=device)
    best = torch.full((count,), -torch.inf, device=device)

    live = torch.arange(count, device=device)
    ids = answers.new_empty(count, 1, 0)
    totals = torch.zeros(count, 1, device=device)
    for length in range(1, limit + 1):
        logits = state.next_logits(ids.flatten(0, 1))
        scores = totals[..., None] + logits.float().log_softmax(-1).unflatten(0, totals.shape)
        _, open_beams, vocabulary = scores.shape
        # Only a few of a beam's candidates can end it, so this many leave enough beams that
        # continue.
        totals, chosen = scores.flatten(1).topk((1 + len(ends)) * beams)
        parent, token = chosen // vocabulary, chosen % vocabulary
        example = torch.arange(len(live), device=device)[:, None]
        ids = torch.cat([ids[example, parent], token[..., None]], dim=-1)

        ended = torch.isin(token, ends) | (length == limit)
        if stop:
            last = ids[..., -len(stop.encode()) :].flatten(0, 1).tolist()
            ended |= ended.new_tensor([stop in reader.tokenizer.text(x) for x in last]).view_as(
                ended
            )
        mean, which = (totals / length).masked_fill(~ended, -torch.inf)[:, :beams].max(dim=1)
        better = mean > best[live]
        best[live] = torch.where(better, mean, best[live])
        found = ids[example[:, 0], which]
        answers[live, :length] = torch.where(better[:, None], found, answers[live, :length])

        if totals.isnan().any():
            raise NotFiniteError("the model's output is NaN")
        totals, kept = totals.masked_fill(ended, -torch.inf).topk(beams)
        going = (totals[:, 0] / length > best[live]).nonzero()[:, 0]
        if not len(going):
            break
        totals, ids = totals[going], ids[example, kept][going]
        rows = (example * open_beams + parent[example, kept])[going]
        state.keep(rows.flatten(), going)
        live = live[going]
    return [list(takewhile(lambda one: one not in reader.ends, row)) for row in answers.tolist()]
