"""Do a thing once for each study, however often its workflow is parsed.

Snakemake parses a module again, with new globals, for each `use rule` statement. The rules of all
those parses must share one plan, one frozen copy and one self-test.
"""

from collections.abc import Callable
from typing import Any, TypeVar

Value = TypeVar("Value")

# Each entry holds on to its config, so that no other object can take that id.
_RESULTS: dict[tuple[int, str], tuple[object, Any]] = {}


def once_for(config: object) -> Callable[[Callable[[], Value]], Callable[[], Value]]:
    """A decorator that caches a function's result by its name and by this very config object."""

    def decorate(function: Callable[[], Value]) -> Callable[[], Value]:
        key = id(config), function.__name__

        def cached() -> Value:
            if key not in _RESULTS:
                _RESULTS[key] = config, function()
            return _RESULTS[key][1]

        return cached

    return decorate
