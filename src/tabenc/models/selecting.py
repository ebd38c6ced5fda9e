"""A model that answers by selecting cells: its targets, its loss and its predictions.

It gives each cell a probability of its own, read from the cell's first token, and the question an
operation, read from the input's first token. A selection's probability is that of its operation,
times that of each cell being in it or not.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, softplus

from tabenc.core.table import OPERATIONS, Example, Selection
from tabenc.encoding.coordinates import Array, Coordinates, Role
from tabenc.models.backbones.encoder import Encoder
from tabenc.models.model import NotFiniteError, Prediction, Target
from tabenc.selection.operations import answers_of, number_of
from tabenc.selection.ways import Choice, Way, ways_to
from tabenc.tokens.reader import IGNORED, Input, Reader

FIRST_LOGIT = -3.0  # most cells are not selected
# A cell that holds a number is also its own minimum, maximum, sum and average. So that a model
# takes no operation that it has no reason for, it starts with none, and the others cost a little.
FIRST_LOGIT_OF_NONE, COST_OF_AN_OPERATION = 2.0, 0.25
NONE = OPERATIONS.index("none")


class Take(IntEnum):
    """Whether a way takes the cell that ranks at some place among those of a choice."""

    NEVER = 0
    IF_LIKELY = 1
    ALWAYS = 2


class Label(NamedTuple):
    """One cell of a choice of a way. An example's labels are these, one after another."""

    token: Array
    choice: Array  # the index of the choice's first label
    take: Array  # for the cell whose rank in the choice is this label's place in it
    way: Array  # the index of the way's first label
    operation: Array


class Logits(NamedTuple):
    cells: Tensor  # (batch, tokens); of a token that starts no cell, minus infinity
    operations: Tensor  # (batch, operations)
    nothing: Tensor  # (batch); of selecting no cell, beside the 0 that the cells' logits imply


class SelectingModel(Encoder):
    least_saved_by_packing = 0.2  # in a narrow model, moving the tokens costs about that much

    def __init__(self, backbone: Any, reader: Reader, embedding_std: float) -> None:
        super().__init__(backbone, reader, embedding_std)
        width = backbone.config.hidden_size
        self.cell_head = nn.Linear(width, 1)
        self.question_head = nn.Linear(width, len(OPERATIONS) + 1)
        nn.init.constant_(self.cell_head.bias, FIRST_LOGIT)
        self.question_head.bias.data[NONE] = FIRST_LOGIT_OF_NONE

    def forward(self, tokens: Tensor) -> Logits:
        states = self.encode(tokens).padded().states
        with torch.autocast(states.device.type, enabled=False):  # many logits are added up
            states = states.to(self.cell_head.weight.dtype)
            cells, question = self.cell_head(states)[..., 0], self.question_head(states[:, 0])
        starts = nn.functional.pad(starts_a_cell(Coordinates(*tokens[2:5])), (1, 0))
        return Logits(cells.masked_fill(~starts, -torch.inf), question[:, :-1], question[:, -1])

    def target(self, example: Example, given: Input) -> Target:
        """The example's own selection if it has one, or else every way to give its answer."""
        tokens = _first_tokens(given)
        if told := example.selection:
            rows = tuple(row for row in told.rows if (row, told.column) in tokens)
            ways, cut = [Way.of(told._replace(rows=rows))], rows != told.rows
        else:
            read = example.table.rows[: len(example.table.rows) - given.dropped_rows]
            found = ways_to(example.answers, replace(example.table, rows=read))
            ways = [way for way in found if _can_be_selected(way, tokens)]
            cut = not ways
        labels = [number for label in _labels(ways, tokens) for number in label]
        return Target(labels or [IGNORED] * len(Label._fields), cut)

    def terms(self, labels: Tensor) -> Tensor:
        return labels.new_full((), len(labels))

    def loss(self, tokens: Tensor, labels: Tensor, smoothing: float) -> Tensor:
        """Minus the log of the probability of each way's likeliest selection, summed over ways.

        An example that has no way adds nothing. Only the operation is smoothed.
        """
        logits, fields = self(tokens), len(Label._fields)
        labels = labels[:, : labels.shape[1] // fields * fields].unflatten(1, (-1, fields))
        is_label = labels[..., 0] != IGNORED
        label = Label(*labels.clamp(min=0).unbind(2))
        places = torch.arange(is_label.shape[1], device=labels.device)

        own = logits.cells.gather(1, label.token)
        ranked = own.gather(1, _by_rank(own, torch.where(is_label, label.choice, places)))
        taken = (label.take == Take.ALWAYS) | ((label.take == Take.IF_LIKELY) & (ranked > 0))
        of_ways = torch.zeros_like(own).scatter_add(1, label.way, torch.where(taken, ranked, 0))
        operations = logits.operations.log_softmax(1)
        of_ways = of_ways + (1 - smoothing) * operations.gather(1, label.operation)
        of_ways = of_ways - COST_OF_AN_OPERATION * (label.operation != NONE)
        found = of_ways.masked_fill(label.way != places, -torch.inf).logsumexp(1)
        of_all = softplus(logits.cells).sum(1)
        losses = of_all - found - smoothing * operations.mean(1)

        # Whether an answer may be empty is learnt apart, so that a cell's logit keeps its meaning.
        is_empty = (label.token[:, 0] == 0) & (label.operation[:, 0] == NONE)
        of_some = of_all.detach().clamp(1e-9, 30).expm1().log()
        losses = losses + binary_cross_entropy_with_logits(
            logits.nothing - of_some, is_empty.to(of_some.dtype), reduction="none"
        )
        return torch.where(is_label[:, 0], losses, 0).sum()

    def predict(self, inputs: Sequence[Input], beams: int) -> list[Prediction]:
        logits = self(torch.from_numpy(self.reader.pad(inputs)).to(self.device))
        cells, operations, nothing = (one.double().cpu().numpy() for one in logits)
        if np.isnan(cells).any() or np.isnan(operations).any():
            raise NotFiniteError("the model's output is NaN")
        return list(map(_prediction, inputs, cells, operations, nothing))


def starts_a_cell(coordinates: Coordinates) -> Array:
    """For each token but the first, whether it begins the text of a data cell."""
    token, before = coordinates.each(lambda x: x[..., 1:]), coordinates.each(lambda x: x[..., :-1])
    goes_on = before.has(Role.TEXT) & (before.row == token.row) & (before.col == token.col)
    return token.has(Role.TEXT) & (token.row > 0) & ~goes_on


def _first_tokens(given: Input) -> dict[tuple[int, int], int]:
    """The first token of each cell that has one, by the cell's row and column from 0."""
    coordinates = Coordinates(*given.tokens[2:5])
    starts = np.flatnonzero(starts_a_cell(coordinates))[::-1] + 1  # a layout may write a cell twice
    rows, columns = coordinates.row[starts] - 1, coordinates.col[starts] - 1
    cells = zip(rows.tolist(), columns.tolist(), strict=True)
    return dict(zip(cells, starts.tolist(), strict=True))


def _can_be_selected(way: Way, tokens: dict[tuple[int, int], int]) -> bool:
    return all(len(_tokens_of(way, choice, tokens)) >= choice.least for choice in way.choices)


def _tokens_of(way: Way, choice: Choice, tokens: dict[tuple[int, int], int]) -> list[int]:
    return [tokens[row, way.column] for row in choice.rows if (row, way.column) in tokens]


def _labels(ways: Sequence[Way], tokens: dict[tuple[int, int], int]) -> Iterator[Label]:
    """The labels of these ways. One that selects nothing has a label for token 0, never taken."""
    count = 0
    for way in ways:
        first, operation = count, OPERATIONS.index(way.operation)
        for choice in way.choices:
            own = _tokens_of(way, choice, tokens)
            for rank, token in enumerate(own):
                take = (rank < choice.least) + (rank < choice.most)
                yield Label(token, count, take, first, operation)
            count += len(own)
        if count == first:
            yield Label(0, count, Take.NEVER, first, operation)
            count += 1


def _by_rank(logits: Tensor, choices: Tensor) -> Tensor:
    """The order that leaves each choice's labels in its places, with the highest logit first."""
    order = logits.detach().argsort(dim=1, descending=True, stable=True)
    return order.gather(1, choices.gather(1, order).argsort(dim=1, stable=True))


def _prediction(
    given: Input, logits: np.ndarray, operations: np.ndarray, nothing: float
) -> Prediction:
    """The likeliest selection whose cells lie in one column."""
    operation, table = OPERATIONS[operations.argmax()], given.table
    by_cell = np.full((max(len(table.rows), 1), max(len(table.header), 1)), -np.inf)
    for cell, token in _first_tokens(given).items():
        by_cell[cell] = logits[token]
    best = by_cell.max(axis=0)
    by_column = np.where(best > 0, by_cell.clip(min=0).sum(axis=0), best)
    column = int(by_column.argmax())
    rows = np.flatnonzero(by_cell[:, column] > 0).tolist()
    has_no_number = all(number_of(table.rows[row][column]) is None for row in rows)
    if operation != "count" and rows and has_no_number:
        operation = "none"
    if operation == "none" and not rows and by_column[column] > nothing:
        rows = [int(by_cell[:, column].argmax())]
    probabilities = np.exp(-np.logaddexp(0, -by_cell))
    if operation == "count" and not rows:  # a count needs the rows, whichever column is meant
        rows = np.flatnonzero(probabilities.sum(axis=1) > 0.5).tolist()
    details = {
        "operation": operation,
        "cells": [[row + 1, column + 1] for row in rows],
        "probabilities": [float(f"{one:.4g}") for one in probabilities[rows, column]],
    }
    return Prediction(answers_of(Selection(operation, column, tuple(rows)), table), False, details)
