"""Checksums of what an encoding's levels compute, which do not depend on how they are written.

A user's level is code, and a saved model never contains code. These checksums let a model verify,
when it is loaded, that the user has supplied the same level again.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from tabenc.config.run import WORDS
from tabenc.core.errors import TabencError
from tabenc.core.files import digest
from tabenc.core.table import Table
from tabenc.encoding.embeddings import EMBEDDINGS
from tabenc.encoding.grid import KINDS, LEVELS, Encoding
from tabenc.encoding.layouts import LAYOUTS
from tabenc.encoding.masks import allowed
from tabenc.encoding.positions import POSITIONS
from tabenc.tokens.sequence import lay_out
from tabenc.tokens.tokenizer import Tokenizer

ODD_TABLE = Table(["a", "a", "b c"], [["1", "", 'x|"y", <z>\n&'], ["2.5", "Two Words", "-"]])


def checksums(encoding: Encoding) -> Iterator[tuple[str, str]]:
    """Each kind of level and its checksum. The layout comes first: the others depend on it."""
    table, layout = Table(["1 2"] * 9, [["1 2"] * 9] * 9), LAYOUTS[encoding.T]
    spans = [
        [text, *map(int, place)] for one in (table, ODD_TABLE) for text, *place in layout.spans(one)
    ]
    yield "layout", digest([layout.lines, spans])
    tokens = lay_out(Tokenizer.load(WORDS), encoding.T, table, "1 2", with_words=True).coordinates
    yield "mask", digest(np.packbits(allowed(encoding.M, *tokens.pairs())).tobytes().hex())
    yield "positions", digest(POSITIONS[encoding.PE](tokens).tolist())
    numbers = encoding.relations.number(*tokens.pairs()) if encoding.biased else np.zeros(0)
    yield "relations", digest(numbers.astype(np.uint8).tobytes().hex())
    embedded = EMBEDDINGS[encoding.E].values()
    yield "embeddings", digest([one.number(tokens).astype(int).tolist() for one in embedded])


def verified_encoding(name: str, saved: dict[str, str], model: Path) -> Encoding:
    """The named encoding. Raises if its levels do not match the checksums that `model` saved."""
    levels = {}
    for (factor, known), level in zip(LEVELS.items(), name.split("-"), strict=True):
        levels[KINDS[factor]] = level
        if level not in known:
            raise TabencError(
                f"{model} uses the {KINDS[factor]} {level}; name its file with --extensions"
            )
    encoding = Encoding.parse(name)
    for kind, checksum in checksums(encoding):
        if saved.get(kind, checksum) != checksum:  # format 1 saved only the mask's checksum
            raise TabencError(
                f"{model} was trained with another definition of the {kind} {levels[kind]}"
            )
    return encoding
