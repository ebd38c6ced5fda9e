"""Leaks: test examples whose table and question also occur in training or validation."""

from collections.abc import Iterable, Iterator

from tabenc.config.folder import Folder
from tabenc.config.study import Study
from tabenc.core.files import digest
from tabenc.core.table import Example
from tabenc.data.examples import iter_examples


def identities(examples: Iterable[Example]) -> Iterator[str]:
    """For each example, a checksum of its table and question."""
    for example, of_table in _with_tables(examples):
        yield digest([of_table, _plain(example.question)])


def table_numbers(examples: Iterable[Example]) -> list[int]:
    """For each example, a number that those about the same table share."""
    numbers: dict[str, int] = {}
    return [numbers.setdefault(of_table, len(numbers)) for _, of_table in _with_tables(examples)]


def _with_tables(examples: Iterable[Example]) -> Iterator[tuple[Example, str]]:
    """Each example with a checksum of its table.

    It ignores letter case, spacing and the order of rows and columns, so a shuffle hides no leak.
    """
    table, of_table = None, ""
    for example in examples:
        if example.table is not table:  # consecutive examples often share their table
            table, names = example.table, list(map(_plain, example.table.header))
            of_table = digest(
                sorted(sorted(zip(names, map(_plain, row), strict=True)) for row in table.rows)
            )
        yield example, of_table


def met_before(study: Study, folder: Folder, experiment: str | None) -> set[str]:
    """The identities of the training and validation examples of an experiment and its ancestors.

    An endless synthetic stream has no file, and shares no table with a test set by construction.
    """
    found: set[str] = set()
    while experiment:
        for split in {"train", "validation"} & study.experiments[experiment].data.splits.keys():
            if (path := folder.examples(experiment, split)).exists():  # a parent's may come later
                found.update(identities(iter_examples(path)))
        experiment = study.experiments[experiment].init_from
    return found


def _plain(text: str) -> str:
    return " ".join(text.casefold().split())
