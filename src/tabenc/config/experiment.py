"""An experiment: a grid of encodings and seeds, with its data and recipe."""

import re
from collections.abc import Callable
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Annotated, Any, NamedTuple, Self

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from tabenc.config import conflicts, sweeps, zero_shot
from tabenc.config.data import Data
from tabenc.config.grid import Encodings, Grid
from tabenc.config.load import merge, nested
from tabenc.config.run import Decoding, Model, Recipe
from tabenc.config.section import Name, Section
from tabenc.config.sources import Dataset
from tabenc.core.errors import TabencError
from tabenc.encoding.grid import FACTORS, Encoding

BUILT_IN_READING = "built_in"
Levels = Annotated[tuple[bool | int | float | str | None, ...], Field(min_length=1)]


class RunId(NamedTuple):
    experiment: str
    encoding: str
    seed: int
    variant: str = ""  # the levels of the swept settings, as in learning_rate=0.001+width=32

    @classmethod
    def parse(cls, text: str) -> "RunId":
        experiment, label, seed = text.split("/")
        encoding, _, variant = label.partition("+")
        return cls(experiment, encoding, int(seed.removeprefix("seed")), variant)

    @property
    def label(self) -> str:
        return f"{self.encoding}+{self.variant}" if self.variant else self.encoding

    def __str__(self) -> str:
        return f"{self.experiment}/{self.label}/seed{self.seed}"


class Experiment(Section):
    data: Data
    encodings: Encodings = Grid()
    seeds: tuple[NonNegativeInt, ...] = Field((0,), min_length=1)
    sweep: dict[str, Levels] = Field(
        {}, description="Further factors: a setting such as recipe.learning_rate, and its levels."
    )
    budget: PositiveInt | None = Field(
        None, description="The most runs for each seed. Unset: the whole grid."
    )
    design_seed: NonNegativeInt = Field(0, description="Picks one of the designs of that budget.")
    model: Model = Model()
    init_from: Name | None = Field(None, description="Start from that experiment's trained runs.")
    recipe: Recipe = Recipe()
    decoding: Decoding = Decoding()
    metrics: tuple[str, ...] = Field(("multiset",), min_length=1)
    reading: str = Field(
        BUILT_IN_READING,
        description="The rule that reads an answer from an untrained model's reply.",
    )
    baselines: dict[Name, dict[Name, Path]] = Field(
        {}, description="Other systems' PREDICTIONS files, by their names and then by test set."
    )

    @model_validator(mode="wrap")
    @classmethod
    def _with_defaults_that_suit_it(cls, given: Any, build: Callable[[Any], Self]) -> Self:
        """The experiment, with the defaults that depend on its other settings."""
        if not isinstance(given, dict):
            return build(given)
        return build(zero_shot.with_defaults(given))._with_its_metrics()

    def _with_its_metrics(self) -> Self:
        tests = self.data.test.values()
        of_wtq = [isinstance(one, Dataset) and one.dataset == "wtq" for one in tests]
        if "metrics" in self.model_fields_set or not any(of_wtq):
            return self
        return self.model_copy(update={"metrics": ("wtq",) if all(of_wtq) else ("multiset", "wtq")})

    @property
    def factors(self) -> tuple[str, ...]:
        return (*FACTORS, *map(sweeps.factor, self.sweep))

    @cached_property
    def variants(self) -> dict[str, dict[str, Any]]:
        """The settings of each variant, by name. With no sweep there is one, named ''."""
        keys = sorted(self.sweep, key=sweeps.factor)
        combinations = product(*(self.sweep[key] for key in keys))
        every = (dict(zip(keys, levels, strict=True)) for levels in combinations)
        return {self.variant_name(settings): settings for settings in every}

    def variant_name(self, settings: dict[str, Any]) -> str:
        """A name such as learning_rate=0.001+width=32. Long levels are cut to fit a folder."""
        return sweeps.variant_name(settings, self._longest_encoding) if settings else ""

    @cached_property
    def _longest_encoding(self) -> str:
        return max(map(str, self.encodings.select()), key=len)

    @property
    def zero_shot(self) -> bool:
        """Whether the experiment tests the pretrained backbone with no training."""
        return not self.recipe.steps and not self.init_from

    @property
    def trains_nothing(self) -> bool:
        """Whether every variant is zero-shot."""
        return all(one.zero_shot for one in self.at_each_variant)

    @property
    def prompt_columns(self) -> list[str]:
        """The further columns of the examples that any of its prompts names."""
        return sorted({name for one in self.at_each_variant for name in one.model.prompt.columns})

    @property
    def told_cells(self) -> bool:
        """Whether the model learns from more than the answers."""
        return self.model.selects and self.recipe.supervision == "cells"

    @property
    def supervisions(self) -> list[str]:
        """What its selecting models learn from."""
        return sorted({one.recipe.supervision for one in self.at_each_variant if one.model.selects})

    def levels(self, run: RunId) -> dict[str, str]:
        settings = self.variants[run.variant]
        swept = {sweeps.factor(key): sweeps.as_text(settings[key]) for key in self.sweep}
        return Encoding.parse(run.encoding).levels | swept

    def at(self, variant: str) -> "Experiment":
        """This experiment with the variant's settings applied."""
        return self._by_variant[variant] if variant or self.zero_shot else self

    @property
    def at_each_variant(self) -> list["Experiment"]:
        return [self.at(variant) for variant in self.variants]

    @cached_property
    def _by_variant(self) -> dict[str, "Experiment"]:
        found = {}
        for variant, settings in self.variants.items():
            given = self.model_dump(include={"model", "recipe"}, exclude_unset=True)
            given = {"model": {}, "recipe": {}} | given
            for key, level in settings.items():
                is_a_text = key == "model.prompt"  # which leaves the prompt's other settings
                given = merge(given, nested(key + ".text" * is_a_text, level))
            if not Recipe.check(given["recipe"], "recipe").steps and not self.init_from:
                given = merge({"model": zero_shot.MODEL, "recipe": zero_shot.RECIPE}, given)
            model = Model.check(given["model"], "model")
            recipe = Recipe.check(given["recipe"], "recipe")
            found[variant] = self.model_copy(update={"model": model, "recipe": recipe})
        return found

    @model_validator(mode="after")
    def _sweep_is_of_settings(self) -> Self:
        for key, levels in self.sweep.items():
            if not re.fullmatch(r"(model|recipe)(\.\w+)+", key):
                raise ValueError(
                    f"sweep: {key!r} is not a setting of the model or the recipe; "
                    "write it as in recipe.learning_rate"
                )
            slugs = {sweeps.slug(key, level) for level in levels}
            if min(len(set(levels)), len(slugs)) < len(levels):
                raise ValueError(f"sweep: {key} has a level twice")
        if not self.model.server and any(key.startswith("model.server") for key in self.sweep):
            raise ValueError("sweep: name the server under model.server too")
        if self.model.scratch and "model.backbone" in self.sweep:
            raise ValueError("sweep: a model from scratch has no backbone; remove model.scratch")
        try:
            self._by_variant  # noqa: B018
        except TabencError as error:
            raise ValueError(f"sweep: {error}") from None
        return self

    @model_validator(mode="after")
    def _settings_agree(self) -> Self:
        conflicts.refuse(self)
        return self
