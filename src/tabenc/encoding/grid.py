"""The five factors of an encoding, and their grid."""

from collections.abc import Collection, Mapping
from dataclasses import astuple, dataclass
from itertools import product

from tabenc.core.errors import TabencError
from tabenc.encoding.embeddings import EMBEDDINGS
from tabenc.encoding.layouts import LAYOUTS
from tabenc.encoding.masks import MASKS, marker_scope
from tabenc.encoding.positions import POSITIONS
from tabenc.encoding.relations import BIASES, MATCHING, PAPER_RELATIONS, Relations

# These are the factors' own dictionaries, so a level that an extension adds to one joins the grid.
LEVELS: dict[str, Mapping[str, object]] = {
    "T": LAYOUTS,
    "M": MASKS,
    "PE": POSITIONS,
    "B": BIASES,
    "E": EMBEDDINGS,
}
FACTORS = tuple(LEVELS)
# What a level of each factor is called, which is also the function that defines a user's.
KINDS = {"T": "layout", "M": "mask", "PE": "positions", "B": "relations", "E": "embeddings"}
# Built in, but not in the paper's grid.
BY_NAME = ("TMD", "THTML", "TJSON", "TCSV", "TKV", "TYAML", "TLATEX", "RPE", *MATCHING)


@dataclass(frozen=True, order=True)
class Encoding:
    """Special tokens, attention mask, positions, relation bias, and row and column embeddings."""

    T: str
    M: str
    PE: str
    B: str
    E: str

    def __post_init__(self) -> None:
        for factor, level in self.levels.items():
            if level not in LEVELS[factor]:
                choices = ", ".join(LEVELS[factor])
                raise TabencError(f"encoding {self}: {factor} is one of {choices}, not {level!r}")
        if not possible(self.T, self.M):
            raise TabencError(
                f"encoding {self} is impossible: {self.M} links markers that only T2 has. "
                "Use T2, or one of M0 to M3"
            )

    @classmethod
    def parse(cls, name: str) -> "Encoding":
        """Read a name such as `T2-M3-TPE-B1-E1`, or that of a published model."""
        for model, encoding in PUBLISHED.items():
            if name.strip().lower() == model.lower():
                return encoding
        levels = name.strip().upper().split("-")
        if len(levels) != len(FACTORS):
            raise TabencError(
                f"{name!r} is not an encoding: write five levels, as in T2-M3-TPE-B1-E1, "
                f"or one of {', '.join(PUBLISHED)}"
            )
        return cls(*levels)

    @property
    def levels(self) -> dict[str, str]:
        return {factor: getattr(self, factor) for factor in FACTORS}

    @property
    def biased(self) -> bool:
        """Whether attention gets a learned scalar for each relation."""
        return BIASES[self.B] is not None

    @property
    def relations(self) -> Relations:
        """The relations that the bias learns a scalar for. Without a bias, the paper's."""
        return BIASES[self.B] or PAPER_RELATIONS

    def __str__(self) -> str:
        return "-".join(astuple(self))


def possible(layout: str, mask: str) -> bool:
    """Whether the layout has the markers that the mask links."""
    return LAYOUTS[layout].marks_every_scope or marker_scope not in MASKS[mask]


def grid(named: Collection[str] = ()) -> list[Encoding]:
    """Every possible encoding of the paper's levels, the extensions' and those `named`."""
    unnamed = set(BY_NAME).difference(named)
    chosen = ([level for level in levels if level not in unnamed] for levels in LEVELS.values())
    return [Encoding(*levels) for levels in product(*chosen) if possible(*levels[:2])]


PUBLISHED = {
    "TAPAS": Encoding("T0", "M0", "TPE", "B0", "E1"),
    "TAPEX": Encoding("T1", "M0", "TPE", "B0", "E0"),
    "MATE": Encoding("T0", "M1", "CPE", "B0", "E1"),
    "TableFormer": Encoding("T0", "M0", "CPE", "B1", "E0"),
}
