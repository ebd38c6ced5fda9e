"""A question and a table as one sequence of tokens, each with its coordinates."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from tabenc.core.errors import TabencError
from tabenc.core.table import Table
from tabenc.encoding.coordinates import Coordinates, Role, Span, Tokens
from tabenc.encoding.layouts import LAYOUTS, Layout
from tabenc.tokens.tokenizer import Tokenizer
from tabenc.tokens.words import NO_WORD, Words

Piece = tuple[Sequence[int], Role, int, int]  # tokens that share a role, a row and a column


class Around(NamedTuple):
    """The global tokens before a table and after it, with their words if those are wanted."""

    before: Sequence[int]
    after: Sequence[int]
    words: tuple[Words, Words] | None = None


@dataclass(frozen=True, slots=True)
class TokenSequence:
    input_ids: np.ndarray
    coordinates: Coordinates
    full_length: int  # before any row was dropped
    dropped_rows: int


def lay_out(
    tokenizer: Tokenizer,
    markers: str,
    table: Table,
    question: str | Around,
    max_tokens: int | None = None,
    drop_rows: bool = False,
    with_words: bool = False,
) -> TokenSequence:
    """`<s>` question table `</s>`, or the table within a prompt, written as that level of T.

    Past `max_tokens`, `drop_rows` keeps the first rows that fit whole. It never sees the answer.
    `with_words` makes the coordinates `Tokens`.
    """
    if any(len(cells) != len(table.header) for cells in table.rows):
        raise TabencError("every row of a table must be as long as its header")
    if isinstance(question, str):
        words = (NO_WORD + tokenizer.words(question), NO_WORD) if with_words else None
        question = Around((tokenizer.start, *tokenizer.ids(question)), (tokenizer.eos,), words)
    tokens_of = partial(_tokens, tokenizer, LAYOUTS[markers], question)
    input_ids, coordinates = tokens_of(table)
    length = len(input_ids)
    if max_tokens is None or length <= max_tokens:
        return TokenSequence(input_ids, coordinates, length, 0)
    if not drop_rows:
        raise TabencError(
            f"the input has {length:,} tokens and max_tokens is {max_tokens:,}; "
            "raise max_tokens, or set overflow to drop_rows"
        )
    lengths = np.bincount(coordinates.row).cumsum()  # with no data row, with one, …
    # The rows are written again, and one more is tried: a last row may be shorter, as in JSON.
    for kept in reversed(range(min(int((lengths <= max_tokens).sum()) + 1, len(table.rows)))):
        input_ids, coordinates = tokens_of(Table(table.header, table.rows[:kept]))
        if len(input_ids) <= max_tokens:
            return TokenSequence(input_ids, coordinates, length, len(table.rows) - kept)
    raise TabencError(
        f"the question ({sum(map(len, question[:2])) - 2:,} tokens) and the header need "
        f"{len(input_ids):,} tokens and max_tokens is {max_tokens:,}; shorten them or raise "
        "max_tokens"
    )


def _tokens(
    tokenizer: Tokenizer, layout: Layout, around: Around, table: Table
) -> tuple[np.ndarray, Coordinates]:
    words: Iterable[Words]  # lazy, since most encodings do not read them
    if layout.by_shape:
        markers, order, planes = _outline(layout, len(table.rows), len(table.header))
        cells = list(chain(table.header, *table.rows))
        found = list(map(tokenizer.ids, chain(cells, markers)))
        ids = [found[place] for place in order]
        of_markers = (NO_WORD * len(one) for one in found[len(cells) :])
        said = [*map(tokenizer.words, cells), *of_markers] if around.words else []
        words = map(said.__getitem__, order)
    elif layout.lines:
        if tokenizer.lowercase:  # before the layout escapes cells and tells headers apart
            header, *rows = ([cell.lower() for cell in row] for row in [table.header, *table.rows])
            table = Table(header, rows)
        lines = list(_lines(layout.spans(table)))
        written = [piece for line in lines for piece in _of_line(tokenizer, line)]
        ids, planes = [tuple(piece[0]) for piece in written], _planes(written)
        words = (_words_of_line(tokenizer, line) for line in lines)
    else:
        spans = list(layout.spans(table))
        ids, planes = [tokenizer.ids(span[0]) for span in spans], _planes(spans)
        words = (
            tokenizer.words(text) if role == Role.TEXT else NO_WORD * len(tokenizer.ids(text))
            for text, role, _, _ in spans
        )
    pieces = around.before, *ids, around.after
    planes = planes.repeat(list(map(len, pieces)), axis=1)
    input_ids = np.fromiter(chain.from_iterable(pieces), np.int64, planes.shape[1])
    coordinates = Coordinates(planes[0], planes[1], planes[2])
    if not around.words:
        return input_ids, coordinates
    pairs = np.fromiter(chain(around.words[0], *words, around.words[1]), float)
    return input_ids, Tokens.of(coordinates, pairs[::2], pairs[1::2])


@lru_cache(maxsize=64)  # training meets the same few shapes millions of times
def _outline(layout: Layout, height: int, width: int) -> tuple[list[str], list[int], np.ndarray]:
    """What all tables of one shape share: the markers, the order of spans, and their coordinates.

    The order indexes a list of the cells followed by the markers.
    """
    spans = list(layout.spans(Table([""] * width, [[""] * width] * height)))
    markers = list(dict.fromkeys(text for text, role, _, _ in spans if role != Role.TEXT))
    places = {marker: place for place, marker in enumerate(markers, (height + 1) * width)}
    order = [
        row * width + col - 1 if role == Role.TEXT else places[text]
        for text, role, row, col in spans
    ]
    return markers, order, _planes(spans)


def _planes(pieces: Sequence[Span | Piece]) -> np.ndarray:
    """The coordinates of a table's pieces, between those of the global tokens."""
    _, roles, rows, cols = zip(*pieces, strict=True)
    return np.array([(Role.GLOBAL, *roles, Role.GLOBAL), (0, *rows, 0), (0, *cols, 0)], np.int64)


def _lines(spans: Iterable[Span]) -> Iterator[list[Span]]:
    line: list[Span] = []
    for span in spans:
        line.append(span)
        if span[1] != Role.TEXT and span[0].endswith("\n"):
            yield line
            line = []
    if line:
        yield line


def _words_of_line(tokenizer: Tokenizer, line: list[Span]) -> Words:
    worded = (text if role == Role.TEXT else " " * len(text) for text, role, _, _ in line)
    return tokenizer.words_as_written("".join(span[0] for span in line), "".join(worded))


def _of_line(tokenizer: Tokenizer, line: list[Span]) -> Iterator[Piece]:
    """The pieces of one line, which is tokenised whole.

    A token gets the coordinates of its first character that is not a space. A token of spaces alone
    is a marker of the row.
    """
    ends = np.cumsum([len(span[0]) for span in line]).tolist()
    for token, start, blank in tokenizer.as_written("".join(span[0] for span in line)):
        _, role, row, col = line[min(bisect_right(ends, start), len(line) - 1)]
        yield ((token,), Role.ROW, row, 0) if blank else ((token,), role, row, col)
