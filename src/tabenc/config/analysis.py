"""The settings of the statistics and the report."""

from collections.abc import Sequence
from functools import cached_property
from itertools import combinations
from pathlib import Path
from typing import Annotated

from pydantic import Field, field_validator

from tabenc.config.section import Section, one_or_more
from tabenc.core.errors import TabencError
from tabenc.encoding.grid import Encoding

LONGEST_LABEL = 30  # characters: two panels of such names fit side by side
APPEARANCE = {"style", "labels"}  # the keys that change no statistic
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
    style: Path | None = Field(None, description="A matplotlib style file, for the figures.")
    labels: dict[str, str] = Field(
        {}, description="What figures and tables call an encoding, by its code or published name."
    )

    def display_name(self, encoding: str) -> str:
        """What a reader sees for the encoding with this code: its label, or else the code.

        It is plain text, which the caller must escape.
        """
        return self.labels_by_code.get(encoding, encoding)

    @cached_property
    def labels_by_code(self) -> dict[str, str]:
        return {str(Encoding.parse(name)): label for name, label in self.labels.items()}

    @field_validator("labels")
    @classmethod
    def _labels_tell_encodings_apart(cls, given: dict[str, str]) -> dict[str, str]:
        labels = {name: " ".join(label.split()) for name, label in given.items()}
        by_encoding: dict[Encoding, str] = {}
        by_label: dict[str, str] = {}
        for name, label in labels.items():
            try:
                encoding = Encoding.parse(name)
            except TabencError as error:
                raise ValueError(str(error)) from None
            if not (0 < len(label) <= LONGEST_LABEL and label.isprintable()):
                raise ValueError(
                    f"the label of {name} must have 1 to {LONGEST_LABEL} printable characters "
                    f"(found {label!r})"
                )
            if (first := by_encoding.setdefault(encoding, name)) != name:
                raise ValueError(f"{first} and {name} are the same encoding; keep one of them")
            if (first := by_label.setdefault(label.casefold(), name)) != name:
                raise ValueError(f"{first} and {name} are both called {label!r}; rename one")
        return labels
