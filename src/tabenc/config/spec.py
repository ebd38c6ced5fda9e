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
    # An endless stream, an EXAMPLES file, or None if the run has no steps.
    train: Synthetic | Path | None
    curriculum: tuple[Lesson, ...] = ()
    validation: Path | None  # None if the run has no steps, and no such examples
    init_from: Path | None = None

    @property
    def zero_shot(self) -> bool:
        """Whether the run tests the pretrained backbone with no training."""
        return not self.recipe.steps and not self.init_from
