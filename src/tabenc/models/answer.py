"""Answer many questions with one model."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch

from tabenc.core.errors import TabencError
from tabenc.models.device import arithmetic, unless_out_of_memory
from tabenc.models.model import DECODING_TOKENS, TableModel
from tabenc.models.search import beam_search
from tabenc.tokens.answers import from_text
from tabenc.tokens.free_text import has_whole_line, read_free_text
from tabenc.tokens.reader import Input


class NoRoomError(TabencError):
    def __init__(self, example: Input) -> None:
        super().__init__(
            f"example {example.id!r} ({len(example):,} tokens) does not fit the GPU's memory even "
            "alone; lower max_tokens, choose sparse attention, or use a larger GPU"
        )


class Answer(NamedTuple):
    values: list[str]
    cut: bool  # it reached max_answer_tokens before it ended
    text: str | None = None  # all that a model as it is wrote
    unread: bool = False  # that text holds no answer


def answer(
    model: TableModel,
    inputs: Sequence[Input],
    beams: int,
    on_batch: Callable[[int], object] = lambda size: None,
) -> list[Answer]:
    """Generate each input's answers, in batches of like length."""
    limit, order = model.reader.settings.max_answer_tokens, list(range(len(inputs)))
    order.sort(key=lambda index: -len(inputs[index]))
    found: dict[int, Answer] = {}
    was_training = model.training
    model.eval()
    try:
        while len(found) < len(inputs):
            longest = inputs[order[len(found)]]
            held = len(longest) + beams * limit
            group = order[len(found) : len(found) + _batch_size(model, len(longest), held)]
            if decoded := _search(model, [inputs[index] for index in group], beams):
                for index, ids in zip(group, decoded, strict=True):
                    found[index] = _read(model, ids, inputs[index])
                on_batch(len(group))
            elif len(group) > 1:
                model.decoding_tokens = len(group) // 2 * held
                torch.cuda.empty_cache()
            else:
                raise NoRoomError(longest)
    finally:
        model.train(was_training)
    return [found[index] for index in range(len(inputs))]


def _read(model: TableModel, ids: list[int], given: Input) -> Answer:
    text = model.reader.tokenizer.text(ids)
    cut = len(ids) == model.reader.settings.max_answer_tokens
    if not model.as_it_is:
        return Answer(from_text(text), cut)
    values = read_free_text(text, given.table, model.reader.encoding.T)
    return Answer(values or [], cut and not has_whole_line(text), text, unread=values is None)


def _batch_size(model: TableModel, length: int, held: int) -> int:
    """For inputs of that length. The cache holds the keys and values of `held` tokens for each."""
    tokens, size = (2**14, 512) if model.device.type == "cuda" else (2**12, 128)
    if model.device.type == "cuda" or model.decoding_tokens < DECODING_TOKENS:
        size = min(size, model.decoding_tokens // held)
    return max(1, min(size, min(tokens, model.batch_tokens) // length))


def _search(model: TableModel, inputs: list[Input], beams: int) -> list[list[int]] | None:
    """The ids of each answer, or None if memory ran out."""
    batch = torch.from_numpy(model.reader.pad(inputs))
    with unless_out_of_memory(), torch.no_grad(), arithmetic(model.device, model.precision):
        return beam_search(model, batch.to(model.device), beams)
    return None
