"""The validation accuracy, which picks the best checkpoint.

It compares answers by its own rule, and not by one of the metrics, so that editing a metric
retrains nothing.
"""

from collections import Counter
from collections.abc import Callable
from pathlib import Path

from tabenc.core.files import sha256
from tabenc.data.examples import read_examples
from tabenc.models.model import TableModel
from tabenc.models.predict import predict_all
from tabenc.selection.operations import plain_value


class Validation:
    def __init__(self, model: TableModel, path: Path | None, beams: int) -> None:
        examples = read_examples(path) if path else []
        self.model = model
        self.beams = beams
        self.inputs = [model.reader.input(example) for example in examples]
        self.expected = [self._plain(example.answers) for example in examples]
        shortened = sum(one.dropped_rows > 0 for one in self.inputs)
        checksum = path and sha256(path)
        self.origin = {"sha256": checksum, "n": len(examples), "shortened": shortened}

    def accuracy(self, on_batch: Callable[[int], object]) -> float:
        found = predict_all(self.model, self.inputs, self.beams, on_batch)
        right = sum(self._plain(a.values) == b for a, b in zip(found, self.expected, strict=True))
        return 100 * right / len(self.expected)

    def _plain(self, answers: list[str]) -> Counter[object]:
        """The answers as they are compared. A selection cannot choose a number's spelling."""
        if self.model.reader.settings.selects:
            return Counter(map(plain_value, answers))
        return Counter(answer.strip().casefold() for answer in answers)
