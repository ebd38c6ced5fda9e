"""What a model's training teaches it, which decides whether some rules are shortcuts for it."""

from collections.abc import Callable, Iterable
from functools import cached_property
from itertools import islice

from tabenc.core.table import Example
from tabenc.data.synthetic.baseline import limits_after_where
from tabenc.scoring.metrics import multiset
from tabenc.scoring.query_rules import guess_value, is_lookup

SAMPLE = 200  # so many look-ups of a source tell whether their values can be guessed


class Taught:
    """`sources` returns the examples of each source of training, and is called only at need."""

    def __init__(self, sources: Callable[[], Iterable[Iterable[Example]]]) -> None:
        self._sources = sources

    @cached_property
    def limits(self) -> bool:
        """Whether training has a LIMIT after a WHERE."""
        return any(map(limits_after_where, self._sources()))

    @cached_property
    def guessing_values(self) -> bool:
        """Whether guessing the value answers most look-ups of some source, as it does on decoys."""
        return any(map(_gives_values_away, self._sources()))


def _gives_values_away(examples: Iterable[Example]) -> bool:
    lookups = list(islice((e for e in examples if is_lookup(e.table, e.question)), SAMPLE))
    guessed = sum(multiset(e, guess_value(e.table, e.question) or []) for e in lookups)
    return guessed > len(lookups) / 2
