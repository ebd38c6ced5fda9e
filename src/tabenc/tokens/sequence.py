"""A question and a table as one sequence of tokens, each with its coordinates."""

from dataclasses import dataclass
from functools import lru_cache
from itertools import chain

import numpy as np

from tabenc.core.errors import TabencError
from tabenc.core.table import Table
from tabenc.encoding.coordinates import Coordinates, Role
from tabenc.encoding.layouts import LAYOUTS
from tabenc.tokens.tokenizer import Tokenizer


@dataclass(frozen=True, slots=True)
class TokenSequence:
    input_ids: np.ndarray
    coordinates: Coordinates
    full_length: int  # before any row was dropped
    dropped_rows: int


@lru_cache(maxsize=64)  # training meets the same few shapes millions of times
def _frame(markers: str, height: int, width: int) -> tuple[tuple[str | None, ...], np.ndarray]:
    """The spans' markers, and their coordinates between those of the question and of </s>."""
    texts, roles, rows, cols = zip(*LAYOUTS[markers].spans(height, width), strict=True)
    planes = [(Role.GLOBAL, *roles, Role.GLOBAL), (0, *rows, 0), (0, *cols, 0)]
    return texts, np.array(planes, np.int64)


def lay_out(
    tokenizer: Tokenizer,
    markers: str,
    table: Table,
    question: str,
    max_tokens: int | None = None,
    drop_rows: bool = False,
) -> TokenSequence:
    """`<s>` question table `</s>`, with the markers of that level of T.

    Past `max_tokens`, `drop_rows` keeps the first rows that fit whole. It never sees the answer.
    """
    if any(len(cells) != len(table.header) for cells in table.rows):
        raise TabencError("every row of a table must be as long as its header")
    frame, by_span = _frame(markers, len(table.rows), len(table.header))
    cells = chain(table.header, *table.rows)
    texts = [marker or next(cells) for marker in frame]
    spans = [(tokenizer.start, *tokenizer.ids(question)), *map(tokenizer.ids, texts)]
    spans.append((tokenizer.eos,))
    input_ids = np.fromiter(chain.from_iterable(spans), np.int64)
    role, row, col = by_span.repeat(list(map(len, spans)), axis=1)

    length = len(input_ids)
    if max_tokens is None or length <= max_tokens:
        return TokenSequence(input_ids, Coordinates(role, row, col), length, 0)
    if not drop_rows:
        raise TabencError(
            f"the input has {length:,} tokens and max_tokens is {max_tokens:,}; "
            "raise max_tokens, or set overflow to drop_rows"
        )
    lengths = np.bincount(row).cumsum()  # with no data row, with one, …
    if lengths[0] > max_tokens:
        raise TabencError(
            f"the question ({len(spans[0]) - 1:,} tokens) and the header need {lengths[0]:,} "
            f"tokens and max_tokens is {max_tokens:,}; shorten them or raise max_tokens"
        )
    rows_kept = int((lengths[1:] <= max_tokens).sum())
    keep = row <= rows_kept
    coordinates = Coordinates(role[keep], row[keep], col[keep])
    return TokenSequence(input_ids[keep], coordinates, length, len(table.rows) - rows_kept)
