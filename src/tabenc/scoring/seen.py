"""What an experiment's models see before they are tested."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from tabenc.config.folder import Folder
from tabenc.config.sources import Synthetic
from tabenc.config.study import Study
from tabenc.core.table import Example
from tabenc.data.examples import iter_examples, read_examples
from tabenc.data.synthetic import Generator
from tabenc.data.synthetic.baseline import limits_after_where
from tabenc.data.synthetic.templates import BUILT_IN
from tabenc.scoring.leaks import met_before

# So many examples stand for a stream with no end: for its kinds of query, and its longest answer.
QUERY_SAMPLE, LENGTH_SAMPLE = 2000, 20_000


class Extent(NamedTuple):
    """The most rows, columns and values of an answer that some examples have."""

    rows: int = 0
    columns: int = 0
    answer: int = 0

    @classmethod
    def of(cls, examples: Iterable[Example]) -> "Extent":
        return cls.of_all(
            cls(len(one.table.rows), len(one.table.header), len(one.answers)) for one in examples
        )

    @classmethod
    def of_all(cls, extents: Iterable["Extent"]) -> "Extent":
        return cls(*map(max, zip(*extents, strict=True)))


class Seen:
    """The training and validation examples of an experiment."""

    def __init__(self, study: Study, folder: Folder, experiment: str) -> None:
        self.study = study
        self.folder = folder
        self.experiment = experiment
        self.met = met_before(study, folder, experiment)  # identities, to find leaks by
        self.validation = read_examples(folder.examples(experiment, "validation"))

    @cached_property
    def trained_on_limits(self) -> bool:
        """Whether training has a LIMIT after a WHERE."""
        data = self.study.experiments[self.experiment].data
        return any(
            limits_after_where(
                islice(Generator(source), QUERY_SAMPLE)
                if isinstance(source, Synthetic)
                else iter_examples(self.folder.examples(self.experiment, "train"))
            )
            for source in (data.train, *(lesson.train for lesson in data.curriculum))
            if source
        )

    @cached_property
    def extent(self) -> Extent | None:
        """That of all training, with lessons and `init_from`. None if there was none to read."""
        extents: list[Extent | None] = []
        name: str | None = self.experiment
        while name:
            extents += self._extents(name)
            name = self.study.experiments[name].init_from
        known = [one for one in extents if one]
        return Extent.of_all(known) if known and len(known) == len(extents) else None

    def _extents(self, name: str) -> Iterator[Extent | None]:
        """That of each source which the experiment's longest training reaches."""
        experiment = self.study.experiments[name]
        recipes = [experiment.at(variant).recipe for variant in experiment.variants]
        last, size = max(one.steps for one in recipes), max(one.batch_size for one in recipes)
        seed, train, step = experiment.seeds[0], experiment.data.train, 0
        for lesson in experiment.data.curriculum:
            if step < (end := min(step + lesson.steps, last)):
                yield _of_stream(Generator(lesson.train, seed), range(step * size, end * size))
            step = end
        if step == last:
            return
        if isinstance(train, Synthetic) and train.n is None:
            yield _of_stream(Generator(train, seed), range(step * size, last * size))
        else:
            path = self.folder.examples(name, "train")
            yield Extent.of(iter_examples(path)) if path.exists() else None


def _of_stream(stream: Generator, indices: range) -> Extent:
    settings, longest = stream.settings, 0
    rows = max(settings.rows)
    for index in indices[:LENGTH_SAMPLE]:
        longest = max(longest, len(stream[index].answers))
        if longest == rows and BUILT_IN.issuperset(settings.templates):  # none gives more
            break
    return Extent(rows, max(settings.columns), longest)
