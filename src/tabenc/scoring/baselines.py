"""Other systems' answers, which are scored beside the encodings'."""

from collections.abc import Sequence
from pathlib import Path

from tabenc.core.table import Example
from tabenc.data.predictions import Prediction, read_predictions
from tabenc.scoring.metrics import pair


def read_baseline(path: Path, examples: Sequence[Example]) -> list[Prediction]:
    """The file's prediction for each example. It may have more, as a test set may be a sample."""
    asked = {example.id for example in examples}
    given = {name: one for name, one in read_predictions(path).items() if name in asked}
    return [prediction for _, prediction in pair(examples, given, path)]
