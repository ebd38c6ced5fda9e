"""Everything that decides the outcome of one run."""

from pathlib import Path

from pydantic import PositiveInt

from tabenc.config.run import Model, Recipe
from tabenc.config.section import Section
from tabenc.config.sources import Synthetic


class Lesson(Section):
    """Easier examples for some of the first steps."""

    steps: PositiveInt
    train: Synthetic


class RunSpec(Section):
    encoding: str
    seed: int
    model: Model
    recipe: Recipe
    train: Synthetic | Path | None  # an endless stream, an EXAMPLES file, or none for no steps
    curriculum: tuple[Lesson, ...] = ()
    validation: Path
    init_from: Path | None = None

    @property
    def zero_shot(self) -> bool:
        """Whether its model is the backbone, which no run has trained."""
        return not self.recipe.steps and not self.init_from
