"""Any source of examples as one EXAMPLES file with its tables inline."""

import logging
from collections.abc import Iterable
from dataclasses import replace
from itertools import chain
from pathlib import Path

from tabenc.config.sources import Archive, Dataset, File, Source, Synthetic
from tabenc.core.errors import TabencError
from tabenc.core.table import Example
from tabenc.data.comparisons import generate_comparisons
from tabenc.data.datasets.convert import DATASETS
from tabenc.data.datasets.download import verify
from tabenc.data.draws import Draws
from tabenc.data.examples import iter_examples, write_examples
from tabenc.data.lookups import generate_lookups
from tabenc.data.shuffle import may_depend_on_order, moved, shuffled
from tabenc.data.synthetic import Generator
from tabenc.data.synthetic.sql import run_untrusted
from tabenc.data.tables.sharing import with_shared_tables

log = logging.getLogger(__name__)


def prepare(source: Source, out: Path, archive: Archive | None = None) -> None:
    """Write the source's examples to `out`. `archive` locates a data set's archive or folder."""
    if isinstance(source, Synthetic):
        if source.n is None:
            raise TabencError(f"synthetic set {source.synthetic}: give n, the number of examples")
        write_examples(out, Generator(source))
        return
    examples = _read(source, archive)
    if source.max_cells or source.n or source.comparisons:  # these need them all at once
        examples = _chosen(examples, source)
    compared: Iterable[Example] = ()
    if source.comparisons:
        compared = generate_comparisons(examples, source.comparisons, source.seed)
    if source.lookups:
        examples = generate_lookups(examples, source.lookups, source.seed)
    examples = chain(examples, compared)
    if source.shuffle:
        examples = (_shuffle(example, source.shuffle, source.seed) for example in examples)
    write_examples(out, examples)


def _read(source: File | Dataset, archive: Archive | None) -> Iterable[Example]:
    if isinstance(source, File):
        return iter_examples(source.file)
    if archive is None or archive.remote:
        raise TabencError(f"{source.dataset}: download its archive first, and give the path")
    verify(archive)
    return DATASETS[source.dataset](Path(archive.location), [source.split])[source.split]


def _chosen(examples: Iterable[Example], source: File | Dataset) -> list[Example]:
    """The examples whose tables are small enough, or the source's sample of those."""
    most = source.max_cells
    kept = with_shared_tables(
        one for one in examples if not most or len(one.table.rows) * len(one.table.header) <= most
    )
    if most and not kept:
        raise TabencError(f"max_cells is {most:,}, and every table has more cells; raise it")
    return _sample(kept, source.n, source.seed) if source.n else kept


def _sample(examples: list[Example], n: int, seed: int) -> list[Example]:
    if n > len(examples):
        log.warning(f"n is {n:,}, but there are only {len(examples):,} examples; using them all")
        return examples
    return [examples[i] for i in sorted(Draws(f"sample/{seed}").sample(range(len(examples)), n))]


def _shuffle(example: Example, axis: str, seed: int) -> Example:
    if may_depend_on_order(example, axis):
        return example
    key = f"{seed}/{example.id}"
    table = shuffled(example.table, axis, key)
    # The answer to a query with LIMIT depends on the order of the rows. If SQLite reproduces the
    # old answer, it is trusted to give the new one.
    if run_untrusted(example.table, example.question) == example.answers:
        answers = run_untrusted(table, example.question)
        if answers is not None and answers != example.answers:
            return replace(example, table=table, answers=answers, canon=None, selection=None)
    selection = example.selection and moved(example.selection, example.table, axis, key)
    return replace(example, table=table, selection=selection)
