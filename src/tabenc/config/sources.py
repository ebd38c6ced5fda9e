"""Where examples come from."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Discriminator, Field, NonNegativeInt, PositiveInt, Tag

from tabenc.config.section import Section

SyntheticSet = Literal[
    "train",
    "validation",
    "in_domain",
    "structure",
    "consistency",
    "compositional",
    "mixability",
    "missing",
    "decoys",
]
Shuffle = Annotated[
    Literal["rows", "columns"] | None,
    Field(description="The same questions, with each table's rows or columns in another order."),
]
Decoys = bool | Literal["every_row"]
Probability = Annotated[float, Field(ge=0, le=1)]
Sizes = Annotated[tuple[PositiveInt, ...], Field(min_length=1)]


class Synthetic(Section):
    """Generated tables and SQL queries. What is left unset follows the paper for that set."""

    synthetic: SyntheticSet
    n: PositiveInt | None = Field(
        default=None, description="Unset, for training: a stream with no end."
    )
    seed: NonNegativeInt = 0
    rows: Sizes | None = Field(default=None, description="The row counts to draw from.")
    columns: Sizes | None = Field(default=None, description="The column counts to draw from.")
    values: PositiveInt = Field(
        default=1000, description="Cells are integers from 0 to values - 1."
    )
    templates: Annotated[tuple[str, ...], Field(min_length=1)] | None = None
    shuffle_header: bool = True
    similarity: Probability | None = Field(default=None, description="S of the mixability tables.")
    missing: Annotated[float, Field(ge=0, lt=1)] | None = Field(
        default=None, description="The probability that a cell is empty."
    )
    decoys: Decoys = Field(
        default=False,
        description="Each value that a look-up seeks is also in a row that it rejects. With "
        "every_row, a third column holds all the cells of the condition's, in other rows.",
    )
    shuffle: Shuffle = None


class Sampled(Section):
    max_cells: PositiveInt | None = Field(
        default=None, description="Leave out the examples whose tables have more cells."
    )
    n: PositiveInt | None = Field(
        default=None, description="Use a random sample of this many examples."
    )
    seed: NonNegativeInt = Field(
        default=0, description="The seed of that sample, of made-up questions and of a shuffle."
    )
    lookups: Annotated[int, Field(ge=1, le=1_000_000)] | None = Field(
        default=None, description="In place of the questions, this many made-up ones."
    )
    comparisons: Annotated[int, Field(ge=1, le=1_000_000)] | None = Field(
        default=None, description="Beside the questions, this many made-up ones that compare."
    )
    shuffle: Shuffle = None


class File(Sampled):
    """An EXAMPLES file."""

    file: Path


class Dataset(Sampled):
    """A split of a public data set."""

    dataset: Literal["wikisql", "wtq"]
    split: Literal["train", "dev", "test"]


def _kind(given: Any) -> str | None:
    keys = type(given).model_fields if isinstance(given, Section) else given
    kinds = ("synthetic", "file", "dataset") if isinstance(keys, dict) else ()
    return next((f"<{kind}>" for kind in kinds if kind in keys), None)


Source = Annotated[
    Annotated[Synthetic, Tag("<synthetic>")]
    | Annotated[File, Tag("<file>")]
    | Annotated[Dataset, Tag("<dataset>")],
    Discriminator(
        _kind,
        custom_error_type="source",
        custom_error_message="give a path, or one of the keys synthetic, file and dataset",
    ),
    BeforeValidator(
        lambda given: {"file": given} if isinstance(given, str) else given,
        json_schema_input_type=str | Synthetic | File | Dataset,
    ),
]


def has_generated_lookups(source: Source | None) -> bool:
    """Whether look-ups take the place of its own questions."""
    return isinstance(source, Sampled) and source.lookups is not None


class Archive(Section):
    """Where a public data set's release is."""

    location: str = Field(description="A URL, a local archive, or an unpacked folder.")
    sha256: str | None = Field(default=None, pattern="^[0-9a-fA-F]{64}$")

    @property
    def remote(self) -> bool:
        return self.location.startswith(("http://", "https://"))


ArchiveOrLocation = Annotated[
    Archive,
    BeforeValidator(
        lambda given: {"location": given} if isinstance(given, str) else given,
        json_schema_input_type=str | Archive,
    ),
]
WIKISQL = Archive(location="https://github.com/salesforce/WikiSQL/raw/master/data.tar.bz2")
WTQ = Archive(
    location="https://github.com/ppasupat/WikiTableQuestions/releases/download/v1.0.2/"
    "WikiTableQuestions-1.0.2-compact.zip"
)
