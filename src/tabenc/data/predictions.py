"""PREDICTIONS files: a model's answer to one example on each line."""

from pathlib import Path
from typing import Any, NamedTuple

from tabenc.core.errors import TabencError
from tabenc.data import jsonl


class Prediction(NamedTuple):
    prediction: list[str]
    input_tokens: int | None = None  # before any shortening
    dropped_rows: int = 0
    cut: bool = False  # decoding stopped at max_answer_tokens
    unread: bool = False  # the model's free text held no answer, which is wrong by any metric
    text: str | None = None  # all that an untrained model wrote
    output_tokens: int | None = None


def read_predictions(path: Path) -> dict[str, Prediction]:
    """The predictions by example id, in the file's order."""
    return {
        record["id"]: Prediction(
            jsonl.texts(record, "prediction", place),
            _count(record, "input_tokens", place),
            _count(record, "dropped_rows", place) or 0,
            record.get("cut") is True,
            record.get("unread") is True,
            text if isinstance(text := record.get("text"), str) else None,
            _count(record, "output_tokens", place),
        )
        for place, record in jsonl.records(Path(path), ("id", "prediction"))
    }


def _count(record: dict[str, Any], key: str, place: str) -> int | None:
    text = record.get(key)
    if text is None:
        return None
    if not isinstance(text, str) or not text.isdecimal() or len(text) > 18:
        raise TabencError(f"{place}: {key} must be a whole number, 0 or more")
    return int(text)
