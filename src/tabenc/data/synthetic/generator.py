"""Synthetic examples, by index."""

import sqlite3
from collections.abc import Iterator
from itertools import count

from tabenc.config.sources import Synthetic
from tabenc.core.errors import TabencError
from tabenc.core.table import Example, Table
from tabenc.data.draws import Draws
from tabenc.data.shuffle import shuffled
from tabenc.data.synthetic import cells, decoys
from tabenc.data.synthetic.settings import NAMES, check, resolve
from tabenc.data.synthetic.sql import run_generated, run_select
from tabenc.data.synthetic.templates import BUILT_IN, LOOKUPS, TEMPLATES, Query


class Generator:
    """`generator[i]` depends on the source, the stream and i alone, so a run resumes anywhere.

    Every index from 0 up has an example. The source's `n` only says where iteration stops.
    """

    def __init__(self, source: Synthetic, stream: int = 0) -> None:
        check(source)
        self.source = source
        self.settings = resolve(source)
        self._key = f"{source.synthetic}/{source.seed}/{stream}"
        names = NAMES if source.shuffle_header else max(self.settings.columns)
        self._names = [f"C{i}" for i in range(names)]
        self._text = [*map(str, range(source.values)), ""]  # cells.EMPTY indexes the last

    def __iter__(self) -> Iterator[Example]:
        return (self[i] for i in (count() if self.source.n is None else range(self.source.n)))

    def __getitem__(self, index: int) -> Example:
        if index < 0:
            raise IndexError("a stream of examples has no end to count back from")
        key = f"{self._key}/{index}"
        draws = Draws(key)
        height, repetition, header, template = self._outline(draws)
        if self.settings.decoys and template in LOOKUPS:
            rows, question = decoys.draw(self.settings, key, height, header, repetition, template)
            table = self._table(header, rows)
        else:
            rows = cells.draw(self.settings, key, height, len(header), repetition)
            table = self._table(header, rows)
            question = TEMPLATES[template](Query(table, draws))
        if self.source.shuffle:
            table = shuffled(table, self.source.shuffle, key)
        try:
            if template in BUILT_IN:
                answers = run_generated(table, question, len(self._names))
            else:
                answers = run_select(table, question)
        except sqlite3.Error as error:
            raise TabencError(f"template {template!r} wrote {question!r}: {error}") from None
        return Example(f"{self.source.synthetic}-{index}", table, question, answers)

    def template(self, index: int) -> str:
        """The name of the template that wrote that example's query."""
        return self._outline(Draws(f"{self._key}/{index}"))[-1]

    def _table(self, header: list[str], rows: list[list[int]]) -> Table:
        text = self._text
        return Table(header, [[text[cell] for cell in row] for row in rows])

    def _outline(self, draws: Draws) -> tuple[int, float, list[str], str]:
        """The table's height, repetition and header, and the template."""
        settings, names = self.settings, self._names
        height, width = draws.choice(settings.rows), draws.choice(settings.columns)
        repetition = draws.choice(settings.repetition)
        header = draws.sample(names, width) if self.source.shuffle_header else names[:width]
        return height, repetition, header, draws.choice(settings.templates)
