"""What an experiment's models see before they are tested."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from tabenc.config.folder import Folder
from tabenc.config.sources import Synthetic
from tabenc.config.study import Study
from tabenc.core.table import Example
from tabenc.data.examples import iter_examples, read_examples
from tabenc.data.synthetic import Generator
from tabenc.data.synthetic.templates import BUILT_IN
from tabenc.scoring.leaks import met_before
from tabenc.scoring.taught import Taught

# So many examples stand for a stream with no end: for its kinds of query, and its longest answer.
QUERY_SAMPLE, LENGTH_SAMPLE = 2000, 20_000


class Extent(NamedTuple):
    """The most rows, columns and values of an answer that some examples have."""

    rows: int
    columns: int
    longest_answer: int

    @classmethod
    def of(cls, examples: Iterable[Example]) -> "Extent":
        sizes = ((len(one.table.rows), len(one.table.header), len(one.answers)) for one in examples)
        return cls(*map(max, zip(*sizes, strict=True)))


class StreamExtent:
    """The extent of the examples that training takes from an endless stream."""

    def __init__(self, stream: Generator, indices: range) -> None:
        self.stream, self.indices = stream, indices
        self.rows, self.columns = max(stream.settings.rows), max(stream.settings.columns)

    @cached_property
    def longest_answer(self) -> int:
        """It can take seconds to find."""
        longest, one_for_each_row = 0, BUILT_IN.issuperset(self.stream.settings.templates)
        for index in self.indices[:LENGTH_SAMPLE]:
            longest = max(longest, len(self.stream[index].answers))
            if longest == self.rows and one_for_each_row:
                break
        return longest


class Seen:
    """The training and validation examples of an experiment."""

    def __init__(self, study: Study, folder: Folder, experiment: str) -> None:
        self.study = study
        self.folder = folder
        self.experiment = experiment
        self.met = met_before(study, folder, experiment)  # identities, to find leaks by
        validates = study.experiments[experiment].data.validation
        path = folder.examples(experiment, "validation")
        self.validation = read_examples(path) if validates else []
        self.taught = Taught(self._sources)

    def _sources(self) -> Iterator[Iterable[Example]]:
        """The examples of each source of training, with lessons and `init_from`."""
        for name in self._lineage():
            data = self.study.experiments[name].data
            for source in (data.train, *(lesson.train for lesson in data.curriculum)):
                if isinstance(source, Synthetic):
                    yield islice(Generator(source), QUERY_SAMPLE)
                elif source and (path := self.folder.examples(name, "train")).exists():
                    yield iter_examples(path)

    def _lineage(self) -> Iterator[str]:
        """The experiment, and each whose weights it starts from."""
        name: str | None = self.experiment
        while name:
            yield name
            name = self.study.experiments[name].init_from

    def has_smaller_tables(self, examples: Sequence[Example]) -> bool:
        """Whether there was training, with fewer rows or columns than one of these examples has."""
        tested, trained = Extent.of(examples), self._extents
        return bool(trained) and (
            all(one.rows < tested.rows for one in trained)
            or all(one.columns < tested.columns for one in trained)
        )

    def longest_answer(self) -> int:
        """The most values of any answer in training."""
        return max(one.longest_answer for one in self._extents)

    @cached_property
    def _extents(self) -> list[Extent | StreamExtent]:
        """That of each source of training, with lessons and `init_from`, unless a file is gone."""
        found = [one for name in self._lineage() for one in self._extents_of(name)]
        return [one for one in found if one] if all(found) else []

    def _extents_of(self, name: str) -> Iterator[Extent | StreamExtent | None]:
        """That of each source which the experiment's longest training reaches."""
        experiment = self.study.experiments[name]
        recipes = [one.recipe for one in experiment.at_each_variant]
        last, size = max(one.steps for one in recipes), max(one.batch_size for one in recipes)
        seed, train, step = experiment.seeds[0], experiment.data.train, 0
        for lesson in experiment.data.curriculum:
            if step < (end := min(step + lesson.steps, last)):
                yield StreamExtent(Generator(lesson.train, seed), range(step * size, end * size))
            step = end
        if step == last:
            return
        if isinstance(train, Synthetic) and train.n is None:
            yield StreamExtent(Generator(train, seed), range(step * size, last * size))
        else:
            path = self.folder.examples(name, "train")
            yield Extent.of(iter_examples(path)) if path.exists() else None
