"""An experiment's data: the sources of its training, validation and test examples."""

from typing import Self

from pydantic import Field, model_validator

from tabenc.config.section import Name, Section
from tabenc.config.sources import Sampled, Source, Synthetic
from tabenc.config.spec import Lesson


class Data(Section):
    train: Source | None = Field(None, description="Needed unless recipe.steps is 0.")
    validation: Source | None = Field(None, description="Needed unless recipe.steps is 0.")
    test: dict[Name, Source] = Field(min_length=1)
    curriculum: tuple[Lesson, ...] = Field(
        (), description="Data for the first steps, used in order before `train`."
    )

    @property
    def splits(self) -> dict[str, Source]:
        """The sources that are written to files: all but an endless training stream."""
        endless = isinstance(self.train, Synthetic) and self.train.n is None
        learnt = {} if endless or self.train is None else {"train": self.train}
        tests = {f"test/{name}": source for name, source in self.test.items()}
        validated = {"validation": self.validation} if self.validation else {}
        return {**learnt, **validated, **tests}

    @model_validator(mode="after")
    def _only_training_gains_comparisons(self) -> Self:
        for source in (self.validation, *self.test.values()):
            if isinstance(source, Sampled) and source.comparisons:
                raise ValueError(
                    "comparisons: only train may have them, since a score would mix them with "
                    "the real questions"
                )
        return self

    @model_validator(mode="after")
    def _splits_are_kept_apart(self) -> Self:
        sources = {"train": self.train, "validation": self.validation}
        sources |= {f"test.{name}": source for name, source in self.test.items()}
        for key, source in sources.items():
            if not isinstance(source, Synthetic):
                continue
            wanted = key if key in ("train", "validation") else "a test set"
            found = source.synthetic if source.synthetic in ("train", "validation") else None
            if (found or "a test set") != wanted:
                raise ValueError(
                    f"{key}: synthetic must be {wanted}, not {source.synthetic}, "
                    "so that no example is both learnt and tested"
                )
            if key != "train" and source.n is None:
                raise ValueError(f"{key}: give n, the number of examples")
        for lesson in self.curriculum:
            if lesson.train.synthetic != "train" or lesson.train.n:
                raise ValueError("curriculum: a lesson's data is `synthetic: train`, with no n")
        return self
