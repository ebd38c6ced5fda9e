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
from tabenc.tokens.words import NO_WORD, Words, words_of

Piece = tuple[Sequence[int], Role, int, int]  # tokens that share a role, a row and a column


class OneText(NamedTuple):
    """The text before a table and after it, which is to be tokenised together with the table."""

    before: str
    after: str
    has_special_tokens: bool  # or else the tokenizer adds them


class Around(NamedTuple):
    """The global tokens before a table and after it, with their words if those are wanted."""

    before: Sequence[int]
    after: Sequence[int]
    words: tuple[Words, Words] | None = None
    one_text: OneText | None = None  # the same, if it is to be tokenised as a stock model's is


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
    if around.one_text:
        written_out = layout.as_text(table, tokenizer.lowercase)
        if not tokenizer.spells_special("".join(span[0] for span in written_out)):
            return _of_one_text(tokenizer, written_out, around.one_text, bool(around.words))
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
        lines = list(_lines(layout.as_text(table, tokenizer.lowercase)))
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


def _of_one_text(
    tokenizer: Tokenizer, table: list[Span], around: OneText, with_words: bool
) -> tuple[np.ndarray, Coordinates]:
    """The stock tokenizer's tokens. Each has the coordinates that `_of_line` would give it."""
    spans = [(around.before, Role.GLOBAL, 0, 0), *table, (around.after, Role.GLOBAL, 0, 0)]
    text = "".join(span[0] for span in spans)
    ends = np.cumsum([len(span[0]) for span in spans]).tolist()
    found = tokenizer.as_stock(text, around.has_special_tokens)
    places, offsets = [], []
    for token, (start, end) in zip(found.ids, found.offsets, strict=True):
        rest = text[start:end].lstrip()
        start = end - len(rest) if rest else start
        _, role, row, col = spans[min(bisect_right(ends, start), len(spans) - 1)]
        is_own = token in tokenizer.special and token != tokenizer.unknown
        if is_own or role == Role.GLOBAL:
            places.append((Role.GLOBAL, 0, 0))
        else:
            places.append((role, row, col) if rest else (Role.ROW, row, 0))
        offsets.append((0, 0) if is_own else (start, end))
    input_ids, coordinates = np.array(found.ids, np.int64), Coordinates(*np.array(places).T)
    if not with_words:
        return input_ids, coordinates
    worded = (x if role in (Role.TEXT, Role.GLOBAL) else " " * len(x) for x, role, _, _ in spans)
    pairs = np.array(words_of("".join(worded), offsets))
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
