"""What a model's training teaches it, which decides whether some rules are shortcuts for it."""

from collections.abc import Callable, Iterable
from functools import cached_property
from itertools import islice

from tabenc.core.table import Example
from tabenc.data.synthetic.baseline import limits_after_where
from tabenc.scoring.metrics import multiset
from tabenc.scoring.query_rules import guess_value, is_lookup

SAMPLE = 200  # so many look-ups of a source tell whether their values can be guessed
MARGIN = 0.15  # over chance, which luck hardly ever gives on so many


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
        """Whether guessing the value clearly beats chance on the look-ups of some source."""
        return any(map(_gives_values_away, self._sources()))


def _gives_values_away(examples: Iterable[Example]) -> bool:
    lookups = list(islice((e for e in examples if is_lookup(e.table, e.question)), SAMPLE))
    guessed = sum(multiset(e, guess_value(e.table, e.question) or []) for e in lookups)
    by_chance = sum(len(e.answers) / max(len(e.table.rows), 1) for e in lookups)
    return guessed > by_chance + MARGIN * len(lookups)
