"""A random draw from each encoding's wrong answers on one test set."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from tabenc.config.experiment import RunId
from tabenc.data.predictions import Prediction
from tabenc.scoring.answers import TestSet
from tabenc.scoring.mistakes import KINDS

SAMPLE = 3  # for each encoding
SHOWN_ROWS, SHOWN_COLUMNS, SHOWN_CHARACTERS = 12, 12, 80


class Error(NamedTuple):
    lot: float  # a random number: the errors with the lowest are drawn
    run: RunId
    example: int
    given: Prediction
    mistake: str


class SampleErrors:
    """Every wrong answer of an encoding, from any of its seeds, is as likely to be drawn."""

    def __init__(self, test_set: TestSet) -> None:
        self.test_set = test_set
        self._lots = np.random.default_rng(0)
        self._drawn: dict[str, list[Error]] = {}

    def add(self, run: RunId, predictions: Sequence[Prediction], mistakes: np.ndarray) -> None:
        wrong = np.flatnonzero(mistakes)
        lots = self._lots.random(len(wrong))
        first = np.argsort(lots)[:SAMPLE]
        errors = [
            Error(lot, run, index, predictions[index], KINDS[mistakes[index]])
            for lot, index in zip(lots[first].tolist(), wrong[first].tolist(), strict=True)
        ]
        self._drawn[run.label] = sorted([*self._drawn.get(run.label, ()), *errors])[:SAMPLE]

    def records(self) -> Iterator[dict[str, Any]]:
        """Each drawn error, with a corner of its table."""
        for error in (error for errors in self._drawn.values() for error in errors):
            example = self.test_set.examples[error.example]
            table = example.table
            corner = [row[:SHOWN_COLUMNS] for row in [table.header, *table.rows[:SHOWN_ROWS]]]
            yield (
                error.run._asdict()
                | {"label": error.run.label}
                | {"test_set": self.test_set.name, "id": example.id, "question": example.question}
                | {"answers": example.answers, "prediction": error.given.prediction}
                | {"rows": len(table.rows), "columns": len(table.header)}
                | {"dropped_rows": error.given.dropped_rows}
                | {"table": [[_clip(cell) for cell in row] for row in corner]}
                | {"mistake": error.mistake}
                | {"text": error.given.text}
            )


def _clip(cell: str) -> str:
    return cell if len(cell) <= SHOWN_CHARACTERS else cell[:SHOWN_CHARACTERS] + "…"
