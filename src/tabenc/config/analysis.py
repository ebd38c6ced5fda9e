"""The settings of the statistics and the report."""

from collections.abc import Sequence
from itertools import combinations
from typing import Annotated

from pydantic import Field

from tabenc.config.section import Section, one_or_more
from tabenc.core.errors import TabencError

Term = tuple[str, ...]  # a main effect has one factor, an interaction several


def parse_terms(given: str | Sequence[str], factors: Sequence[str]) -> list[Term]:
    """The terms that `main`, `two_way` or a list such as `[PE, E, PE:E]` stands for."""
    main: list[Term] = [(factor,) for factor in factors]
    if given == "main":
        return main
    if given == "two_way":
        return main + list(combinations(factors, 2))
    spelling = {factor.lower(): factor for factor in factors}
    terms = []
    for name in given.split(",") if isinstance(given, str) else given:
        parts = {spelling.get(part.strip().lower()) for part in name.split(":")}
        if None in parts:
            raise TabencError(
                f"{name!r} is not a term: write main, two_way, or a list of the factors "
                f"{', '.join(factors)} and of interactions such as {':'.join(factors[:2])}"
            )
        terms.append(tuple(factor for factor in factors if factor in parts))
    if not terms:
        raise TabencError("no terms are listed: write main, two_way, or a list of terms")
    for term in terms:
        for margin in combinations(term, len(term) - 1):
            if margin and margin not in terms:
                raise TabencError(f"{':'.join(term)} needs the term {':'.join(margin)} too")
    return list(dict.fromkeys(terms))


class Analysis(Section):
    terms: str | tuple[str, ...] = Field(
        "two_way", description="The ANOVA's terms: main, two_way, or a list like [PE, E, 'PE:E']."
    )
    slices: Annotated[tuple[str, ...], one_or_more(str)] = Field(
        (), description="Columns of your test examples; accuracy is reported for each value."
    )
    threshold: Annotated[float, Field(gt=0, le=100)] = Field(
        50, description="Learning speed is the steps to this validation accuracy, in percent."
    )
    margin: Annotated[float, Field(gt=0, lt=100)] = Field(
        2, description="A difference in accuracy below this many points counts as none."
    )
