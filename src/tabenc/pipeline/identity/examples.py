"""The checksums of examples, by which a result knows its data, whatever code has made them."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from tabenc.config.sources import Synthetic
from tabenc.core.files import sha256
from tabenc.core.table import Example, metadata_value
from tabenc.data.examples import iter_examples
from tabenc.data.synthetic import Generator

STREAM_SEEDS, STREAM_EXAMPLES = 2, 1000  # the sample that stands for an endless stream


class Checksums(NamedTuple):
    examples: str  # of the questions, their tables and their answers
    questions: str  # of all that decoding reads, which leaves out the answers
    file: str | None = None  # of its bytes, which another build of zlib may write otherwise
    with_cells: str | None = None  # of the examples and their selections

    def are_of_the_same_examples(self, other: "Checksums") -> bool:
        return (self.examples, self.questions) == (other.examples, other.questions)


def of_file(path: Path, columns: Sequence[str] = ()) -> Checksums:
    """Those of a prepared EXAMPLES file, of whose further columns a model reads these."""
    return _of_examples(iter_examples(path), columns)._replace(file=sha256(path))


def of_stream(source: Synthetic) -> Checksums:
    """Those of the first examples that a few seeds draw."""
    streams = (Generator(source, seed) for seed in range(STREAM_SEEDS))
    return _of_examples(stream[index] for stream in streams for index in range(STREAM_EXAMPLES))


def _of_examples(examples: Iterable[Example], columns: Sequence[str] = ()) -> Checksums:
    learnt, asked, told = (hashlib.sha256() for _ in range(3))
    for one in examples:
        further = (metadata_value(one.metadata or {}, column) for column in columns)
        given = json.dumps([one.question, one.table.header, one.table.rows, *further]).encode()
        learnt.update(given + json.dumps(one.answers).encode())
        asked.update(given + json.dumps(one.id).encode())
        told.update(json.dumps(one.selection).encode())
    told.update(learnt.digest())
    return Checksums(learnt.hexdigest(), asked.hexdigest(), with_cells=told.hexdigest())
