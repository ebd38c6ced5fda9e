"""Make, and save, a prediction for every example of a file."""

import logging
from collections.abc import Callable
from pathlib import Path

from tqdm import tqdm

from tabenc.core.errors import TabencError
from tabenc.core.table import Example
from tabenc.data import jsonl
from tabenc.models.model import NotFiniteError, TableModel
from tabenc.models.predict import predict_all

logger = logging.getLogger(__name__)


def evaluate(
    model: TableModel,
    examples: list[Example],
    out: Path,
    beams: int,
    check: Callable[[], None] = lambda: None,
) -> None:
    """Write a prediction for each example to `out`.

    `check` is called between batches, and may raise an exception to stop the work.
    """
    inputs = [model.reader.input(example) for example in examples]
    model.reader.warn_of_unknown(examples, str(out))
    with tqdm(total=len(inputs), desc=out.name, unit="example", disable=None) as bar:

        def advance(size: int) -> None:
            bar.update(size)
            check()

        try:
            predictions = predict_all(model, inputs, beams, advance)
        except NotFiniteError:
            raise TabencError("the model's output is NaN; its weights are damaged") from None
    records = (
        {
            "id": example.id,
            "prediction": prediction.values,
            "cut": prediction.cut,
            "input_tokens": one.full_length,
            "dropped_rows": one.dropped_rows,
        }
        | prediction.details
        for example, prediction, one in zip(examples, predictions, inputs, strict=True)
    )
    jsonl.write(out, records)
    if cut := sum(prediction.cut for prediction in predictions):
        logger.info(f"{out}: {cut} of {len(inputs)} answers were cut at max_answer_tokens")
    if unread := sum(prediction.details.get("unread", False) for prediction in predictions):
        logger.warning(f"{out}: no answer could be read from {unread} of {len(inputs)} texts")
    if shortened := sum(one.dropped_rows > 0 for one in inputs):
        limit = model.reader.settings.max_tokens
        logger.warning(
            f"{out}: {shortened} of {len(inputs)} tables lost rows to fit {limit} tokens"
        )
