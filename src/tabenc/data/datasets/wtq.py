"""WikiTableQuestions (Pasupat and Liang, 2015)."""

import logging
import re
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from tabenc.core.errors import TabencError
from tabenc.core.table import Example, Table
from tabenc.data.datasets.release import Release
from tabenc.data.tables.cells import from_lists

log = logging.getLogger(__name__)

QUESTIONS = {
    "train": "data/random-split-1-train.tsv",
    "dev": "data/random-split-1-dev.tsv",
    "test": "data/pristine-unseen-tables.tsv",
}
_FILES = r"data/[^/]+\.tsv|csv/\d+-csv/\d+\.tsv|tagged/data/\w[^/]*\.tagged"
_ESCAPES = {r"\n": "\n", r"\p": "|", "\\\\": "\\"}


def read_wtq(path: Path, splits: Sequence[str]) -> dict[str, list[Example]]:
    release = Release(path, _FILES, anchor=QUESTIONS[splits[0]])
    canon = {
        name: _values(text)
        for file in sorted(release.files)
        if file.startswith("tagged/")
        for name, text in _columns(release, file, ("id", "targetCanon"))
    }

    @cache
    def table(context: str) -> Table:
        # Each CSV file has a TSV counterpart, whose escapes are simpler and lose no white space.
        name = context.removesuffix(".csv") + ".tsv"
        rows = [[unescape(cell) for cell in line.split("\t")] for _, line in release.lines(name)]
        return from_lists(rows[0] if rows else [], rows[1:], f"{path}: {name}")

    examples = {}
    for split in splits:
        lines = _columns(release, QUESTIONS[split], ("id", "utterance", "context", "targetValue"))
        examples[split] = [
            Example(name, table(context), unescape(question), _values(answers), canon.get(name))
            for name, question, context, answers in lines
        ]
        if split != "train" and any(example.canon is None for example in examples[split]):
            log.warning(
                f"{path} lacks canonical answers for {split}: the wtq metric will read numbers "
                "and dates from the answers' own text, and may score lower than the official one"
            )
    return examples


def unescape(text: str) -> str:
    # In one pass, or the backslash that \\ leaves would escape an n after it.
    return re.sub(r"\\[np\\]", lambda match: _ESCAPES[match[0]], text) if "\\" in text else text


def _values(text: str) -> list[str]:
    return [unescape(value) for value in text.split("|")]


def _columns(release: Release, file: str, names: tuple[str, ...]) -> Iterator[list[str]]:
    header = None
    for place, line in release.lines(file):
        fields = line.split("\t")
        if header is None and set(names) <= set(fields):
            header = fields
        elif header is None or len(fields) != len(header):
            raise TabencError(
                f"{place}: expected the columns {', '.join(header or names)}; "
                "give the release as published"
            )
        else:
            yield [fields[header.index(name)] for name in names]
