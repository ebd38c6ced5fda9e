"""Answer many questions with one model."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch

from tabenc.models.device import arithmetic
from tabenc.models.model import TableModel
from tabenc.models.search import beam_search
from tabenc.tokens.answers import from_text
from tabenc.tokens.reader import Input, by_length


class Answer(NamedTuple):
    values: list[str]
    cut: bool  # it reached max_answer_tokens before it ended


def answer(
    model: TableModel,
    inputs: Sequence[Input],
    beams: int,
    on_batch: Callable[[int], object] = lambda size: None,
) -> list[Answer]:
    """Generate each input's answers, in batches of like length."""
    tokens, size = (2**16, 512) if model.device.type == "cuda" else (2**12, 128)
    tokens, limit = min(tokens, model.batch_tokens), model.reader.settings.max_answer_tokens
    found: dict[int, Answer] = {}
    was_training = model.training
    model.eval()
    try:
        with torch.no_grad(), arithmetic(model.device, model.precision):
            for group in by_length(inputs, tokens, size):
                batch = torch.from_numpy(model.reader.pad([inputs[i] for i in group]))
                decoded = beam_search(model, batch.to(model.device), beams)
                for index, ids in zip(group, decoded, strict=True):
                    values = from_text(model.reader.tokenizer.text(ids))
                    found[index] = Answer(values, cut=len(ids) == limit)
                on_batch(len(group))
    finally:
        model.train(was_training)
    return [found[index] for index in range(len(inputs))]
