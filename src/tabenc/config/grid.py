"""Which encodings an experiment trains."""

from collections.abc import Collection
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, model_validator

from tabenc.config.section import Section, one_or_more
from tabenc.core.errors import TabencError
from tabenc.encoding.grid import BY_NAME, FACTORS, LEVELS, Encoding, grid

Words = Annotated[tuple[str, ...], one_or_more(str)]


class Grid(Section):
    """The named encodings (unset: all), narrowed by factor levels and then by the filters.

    A filter is some levels, as in `T0-M1`, and matches the encodings that have them all.
    """

    names: Words | None = None
    T: Words | None = None
    M: Words | None = None
    PE: Words | None = None
    B: Words | None = None
    E: Words | None = None
    include: Words | None = None
    exclude: Words = ()

    def select(self, also: Collection[str] = ()) -> list[Encoding]:
        """The selected encodings. A level not in the paper must be named by a key or `also`."""
        named = {*also, *(word.strip().upper() for f in FACTORS for word in getattr(self, f) or ())}
        if self.names is not None:
            chosen, named = list(map(Encoding.parse, self.names)), set(BY_NAME)
        else:  # a filter may name such a level, which then applies only to that filter's matches
            chosen = grid(named if self.include is None else BY_NAME)
        for factor in FACTORS:
            if (given := getattr(self, factor)) is not None:
                levels = {_level(word, LEVELS[factor]) for word in given}
                chosen = [e for e in chosen if e.levels[factor] in levels]
        if self.include is not None:
            included = {e for pattern in self.include for e in _matches(pattern, named)}
            chosen = [e for e in chosen if e in included]
        excluded = {e for pattern in self.exclude for e in _matches(pattern)}
        return [e for e in dict.fromkeys(chosen) if e not in excluded]

    @model_validator(mode="after")
    def _selects_something(self) -> Self:
        try:
            if not self.select():
                raise ValueError("no encoding is left (M4, M5 and M6 exist only with T2)")
        except TabencError as error:
            raise ValueError(str(error)) from None
        return self


def _level(word: str, choices: Collection[str]) -> str:
    if (level := word.strip().upper()) not in choices:
        raise TabencError(f"{word!r} is not one of {', '.join(choices)}")
    return level


def _matches(pattern: str, named: Collection[str] = BY_NAME) -> list[Encoding]:
    known = [level for levels in LEVELS.values() for level in levels]
    levels = {_level(word, known) for word in pattern.split("-")}
    found = [e for e in grid({*named, *levels}) if levels <= set(e.levels.values())]
    if not found:
        raise TabencError(f"no encoding matches {pattern!r} (M4, M5 and M6 exist only with T2)")
    return found


def _shorthand(given: Any) -> Any:
    if given == "all":
        return {}
    return {"names": given} if isinstance(given, str | list | tuple) else given


Encodings = Annotated[
    Grid, BeforeValidator(_shorthand, json_schema_input_type=str | list[str] | Grid)
]
