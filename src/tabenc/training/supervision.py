"""What a selecting model is told of an example beside its answer."""

import logging
import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from tabenc.core.errors import TabencError
from tabenc.core.table import Example, Selection
from tabenc.data.synthetic.sql import run_untrusted
from tabenc.selection.operations import answers_of, plain_value
from tabenc.selection.ways import ways_to

logger = logging.getLogger(__name__)
MOST_SEARCHED = 2000  # the examples whose ways are sought before training
AGGREGATES = {"count": "count", "sum": "sum", "avg": "average", "min": "minimum", "max": "maximum"}
_OF_ONE_COLUMN = re.compile(
    rf"\s*select\s+(?:(?P<aggregate>{'|'.join(AGGREGATES)})\s*\(\s*)?(?P<column>\w+)"
    r"(?(aggregate)\s*\))\s+(?P<rest>from\s.*)",
    re.IGNORECASE | re.DOTALL,
)


def supervised(example: Example, supervision: str) -> Example:
    """The example with its selection under `cells`, and without one under `answers`."""
    if supervision == "answers":
        return replace(example, selection=None) if example.selection else example
    if example.selection:
        return example
    if selection := _of_query(example):
        return replace(example, selection=selection)
    raise TabencError(
        f"recipe.supervision is cells, but example {example.id!r} does not tell its cells: it has "
        "no `selection`, and its question is no SQL query of one column that gives its answer. "
        "Set recipe.supervision to answers"
    )


def check_supervision(examples: Sequence[Example], supervision: str, where: str) -> None:
    """Warn of training examples that cannot teach their answer, and raise if too many cannot."""
    if supervision == "cells":
        try:
            told = [supervised(example, supervision) for example in examples]
        except TabencError as error:
            raise TabencError(f"{where}: {error}") from None
        faulty = [one for one in told if one.selection and not _gives_answer(one.selection, one)]
        fault = "a selection that does not give their answer (rows and columns count from 1)"
        too_many = len(faulty) > len(examples) / 2
    else:
        examples = examples[:: math.ceil(len(examples) / MOST_SEARCHED)]
        faulty = [one for one in examples if not any(ways_to(one.answers, one.table))]
        fault = "an answer that no selection of cells gives, and teach a selecting model nothing"
        too_many = len(faulty) == len(examples)
    if not faulty:
        return
    message = (
        f"{where}: of {len(examples):,} examples that were checked, {len(faulty):,} have {fault}; "
        f"one is {faulty[0].id!r}"
    )
    if too_many:
        raise TabencError(message)
    logger.warning(message)


def _gives_answer(selection: Selection, example: Example) -> bool:
    given = answers_of(selection, example.table)
    return Counter(map(plain_value, given)) == Counter(map(plain_value, example.answers))


def _of_query(example: Example) -> Selection | None:
    """The cells that an SQL query reads its answer from."""
    table, query = example.table, _OF_ONE_COLUMN.match(example.question)
    names = [name.lower() for name in table.header]
    if not query or query["column"].lower() not in names:
        return None
    column = names.index(query["column"].lower())
    if not query["aggregate"] and (rows := _only_rows(example, column)) is not None:
        return Selection("none", column, rows)
    if (found := run_untrusted(table, f"SELECT rowid {query['rest']}")) is None:
        return None
    rows = tuple(row for row in sorted(int(one) - 1 for one in found) if table.rows[row][column])
    selection = Selection(AGGREGATES.get((query["aggregate"] or "").lower(), "none"), column, rows)
    return selection if _gives_answer(selection, example) else None


def _only_rows(example: Example, column: int) -> tuple[int, ...] | None:
    """The rows that hold the answer in that column, if no others could. It spares the query."""
    wanted = set(example.answers)
    holding = {n: row[column] for n, row in enumerate(example.table.rows) if row[column] in wanted}
    return tuple(holding) if list(holding.values()) == example.answers else None
