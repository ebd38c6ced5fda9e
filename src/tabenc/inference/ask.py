"""Questions about a table of your own."""

import logging
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, overload

from tabenc.config.execution import Device, Execution
from tabenc.core.errors import TabencError
from tabenc.core.table import Example, Table
from tabenc.data.tables import as_table
from tabenc.models import model_io
from tabenc.models.device import open_device
from tabenc.models.model import NotFiniteError, Prediction
from tabenc.models.predict import predict_all

logger = logging.getLogger(__name__)


class Model:
    """A trained model. Make one with `tabenc.load`."""

    def __init__(
        self, folder: Path, device: Device, attention: str, settings: dict[str, Any]
    ) -> None:
        execution = Execution.check({"attention": attention}, "tabenc.load")
        self._model = model_io.load(folder, **settings).to(open_device(device))
        self._model.run_as(execution)
        self.encoding = str(self._model.reader.encoding)
        self.selects = self._model.reader.settings.selects  # whether it answers by selecting cells

    @overload
    def ask(self, table: Any, question: str, **options: Any) -> list[str]: ...  # type: ignore[overload-overlap]

    @overload
    def ask(self, table: Any, question: Iterable[str], **options: Any) -> list[list[str]]: ...

    def ask(  # type: ignore[misc]
        self,
        table: Any,
        question: str | Iterable[str],
        *,
        beams: int | None = None,
        sheet: str | None = None,
        columns: Mapping[str, str] | None = None,
    ) -> Any:
        """The answers to a question, or to each of several.

        `table` is a file's path, a pandas or Polars DataFrame, a NumPy array, a dict of columns,
        or a dict with `header` and `rows`. `sheet` names it in a workbook. `beams` is by default 5,
        or 1 if the model was not trained. `columns` fills the prompt's slots, such as `caption`.
        """
        questions = [question] if isinstance(question, str) else list(question)
        table = as_table(table, sheet)
        beams = self._model.usual_beams if beams is None else beams
        given = self._predictions(table, questions, beams, dict(columns or {}))
        writes_lower_case = self._model.reader.settings.lowercase and not self.selects
        spelling = _spellings(table) if writes_lower_case else {}
        answers = [[spelling.get(one, one) for one in found.values] for found in given]
        return answers[0] if isinstance(question, str) else answers

    def select(self, table: Any, question: str, *, sheet: str | None = None) -> dict[str, Any]:
        """The `answers`, with the `operation`, the `cells` and the `probabilities` behind them.

        A cell is its row and its column, which count from 1. Only a model that selects has these.
        """
        if not self.selects:
            raise TabencError("this model generates its answers, and so selects no cells")
        (found,) = self._predictions(as_table(table, sheet), [question], 1, {})
        return {"answers": found.values, **found.details}

    def _predictions(
        self, table: Table, questions: list[str], beams: int, columns: dict[str, str]
    ) -> list[Prediction]:
        if not all(isinstance(one, str) and one.strip() for one in questions):
            raise TabencError("a question must be text, and not empty")
        if beams < 1:
            raise TabencError(f"beams must be 1 or more, not {beams}")
        reader = self._model.reader
        inputs = [
            reader.input(Example(one[:40], table, one, [], None, columns)) for one in questions
        ]
        reader.warn_of_unknown([Example("", table, one, []) for one in questions], "the table")
        if dropped := max((one.dropped_rows for one in inputs), default=0):
            logger.warning(
                f"the last {dropped:,} of {len(table.rows):,} rows were dropped to fit "
                f"{reader.settings.max_tokens:,} tokens, and the answer may lie in them"
            )
        try:
            given = predict_all(self._model, inputs, beams)
        except NotFiniteError as error:
            raise TabencError(f"{error}; its weights are damaged") from None
        if cut := sum(one.cut for one in given):
            logger.warning(
                f"{cut} of {len(given)} answers reached the {reader.settings.max_answer_tokens} "
                "tokens that this model may write (max_answer_tokens), and are incomplete"
            )
        if empty := sum(one.details.get("cells") == [] for one in given):
            logger.warning(f"the model selected no cell for {empty} of {len(given)} questions")
        for text in (one.details["text"] for one in given if one.details.get("unread")):
            logger.warning(f"no answer could be read from what the model wrote: {text!r}")
        return given


def _spellings(table: Table) -> dict[str, str]:
    """The table's cells by their lower-case form.

    The model reads and writes lower case, so this restores the spelling of a cell that it copies.
    """
    spelling: dict[str, str] = {}
    for row in [*table.rows, table.header]:
        for cell in row:
            spelling.setdefault(cell.strip().lower(), cell.strip())
    return spelling
