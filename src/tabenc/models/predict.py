"""A model's predictions for many inputs, in batches that fit the device's memory."""

from collections.abc import Callable, Sequence

import torch

from tabenc.core.errors import TabencError
from tabenc.models.device import arithmetic, unless_out_of_memory
from tabenc.models.model import MOST_TOKENS_HELD, Prediction, TableModel
from tabenc.tokens.reader import Input


class NoRoomError(TabencError):
    def __init__(self, example: Input) -> None:
        super().__init__(
            f"example {example.id!r} ({len(example):,} tokens) does not fit the GPU's memory even "
            "alone; lower max_tokens, choose sparse attention, or use a larger GPU"
        )


def predict_all(
    model: TableModel,
    inputs: Sequence[Input],
    beams: int,
    on_batch: Callable[[int], object] = lambda size: None,
) -> list[Prediction]:
    """The prediction for each input, in their order. Inputs of like length share a batch."""
    order = sorted(range(len(inputs)), key=lambda index: -len(inputs[index]))
    found: dict[int, Prediction] = {}
    was_training = model.training
    model.eval()
    try:
        while len(found) < len(inputs):
            longest = inputs[order[len(found)]]
            held = model.tokens_held(len(longest), beams)
            group = order[len(found) : len(found) + _batch_size(model, len(longest), held)]
            if predictions := _predict(model, [inputs[index] for index in group], beams):
                found.update(zip(group, predictions, strict=True))
                on_batch(len(group))
            elif len(group) > 1:
                model.most_tokens_held = len(group) // 2 * held
                torch.cuda.empty_cache()
            else:
                raise NoRoomError(longest)
    finally:
        model.train(was_training)
    return [found[index] for index in range(len(inputs))]


def _batch_size(model: TableModel, length: int, held: int) -> int:
    """The batch size for inputs of that length, if the model holds `held` tokens for each."""
    tokens, size = (2**14, 512) if model.device.type == "cuda" else (2**12, 128)
    if model.device.type == "cuda" or model.most_tokens_held < MOST_TOKENS_HELD:
        size = min(size, model.most_tokens_held // held)
    return max(1, min(size, min(tokens, model.batch_tokens) // length))


def _predict(model: TableModel, inputs: list[Input], beams: int) -> list[Prediction] | None:
    """The predictions of one batch, or None if memory ran out."""
    with unless_out_of_memory(), torch.no_grad(), arithmetic(model.device, model.precision):
        return model.predict(inputs, beams)
    return None
