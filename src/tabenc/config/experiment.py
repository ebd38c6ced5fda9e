"""An experiment: a grid of encodings and seeds, with its data and recipe."""

import json
import re
from collections.abc import Callable
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Annotated, Any, NamedTuple, Self

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from tabenc.config import zero_shot
from tabenc.config.grid import Encodings, Grid
from tabenc.config.load import merge, nested
from tabenc.config.run import FREQUENT_WORDS, SUBWORDS, Decoding, Model, Recipe
from tabenc.config.section import Section
from tabenc.config.sources import Dataset, Source, Synthetic
from tabenc.config.spec import Lesson
from tabenc.core.errors import TabencError
from tabenc.core.files import digest
from tabenc.encoding.grid import FACTORS, Encoding

NAME = r"[A-Za-z0-9_][A-Za-z0-9_.-]*"
BUILT_IN_READING = "built_in"
LONGEST_FOLDER_NAME = 255
LONGEST_LEVEL = 40  # a level is cut to this many characters if a folder's name would be too long
Name = Annotated[str, Field(pattern=f"^{NAME}$")]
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
        return build(_with_stock_defaults(given))._with_its_metrics()

    def _with_its_metrics(self) -> Self:
        tests = self.data.test.values()
        of_wtq = [isinstance(one, Dataset) and one.dataset == "wtq" for one in tests]
        if "metrics" in self.model_fields_set or not any(of_wtq):
            return self
        return self.model_copy(update={"metrics": ("wtq",) if all(of_wtq) else ("multiset", "wtq")})

    @property
    def factors(self) -> tuple[str, ...]:
        return (*FACTORS, *map(_factor, self.sweep))

    @cached_property
    def variants(self) -> dict[str, dict[str, Any]]:
        """The settings of each variant, by name. With no sweep there is one, named ''."""
        keys = sorted(self.sweep, key=_factor)
        combinations = product(*(self.sweep[key] for key in keys))
        every = (dict(zip(keys, levels, strict=True)) for levels in combinations)
        return {self.variant_name(settings): settings for settings in every}

    def variant_name(self, settings: dict[str, Any]) -> str:
        """A name such as learning_rate=0.001+width=32. Long levels are cut to fit a folder."""
        parts = [_slug(key, level) for key, level in settings.items()]
        name = "+".join(parts)
        fits = not name or len(f"{self._longest_encoding}+{name}") <= LONGEST_FOLDER_NAME
        return name if fits else "+".join(map(_shortened, parts))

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
        return all(self.at(variant).zero_shot for variant in self.variants)

    @property
    def prompt_columns(self) -> list[str]:
        """The further columns of the examples that any of its prompts names."""
        prompts = (self.at(variant).model.prompt for variant in self.variants)
        return sorted({column for prompt in prompts for column in prompt.columns})

    @property
    def told_cells(self) -> bool:
        """Whether the model learns from more than the answers."""
        return self.model.selects and self.recipe.supervision == "cells"

    @property
    def supervisions(self) -> list[str]:
        """What its selecting models learn from."""
        variants = map(self.at, self.variants)
        return sorted({one.recipe.supervision for one in variants if one.model.selects})

    def levels(self, run: RunId) -> dict[str, str]:
        settings = self.variants[run.variant]
        swept = {_factor(key): _text(settings[key]) for key in self.sweep}
        return Encoding.parse(run.encoding).levels | swept

    def at(self, variant: str) -> "Experiment":
        """This experiment with the variant's settings applied."""
        return self._by_variant[variant] if variant or self.zero_shot else self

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
            if len(set(levels)) < len(levels) or len({_slug(key, x) for x in levels}) < len(levels):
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
    def _recipe_suits_the_model(self) -> Self:
        variants = [self.at(variant) for variant in self.variants]
        # In a sweep of the way of answering, the generating models learn from the answers.
        beside = any(one.told_cells for one in variants) and "recipe.supervision" not in self.sweep
        for one in variants:
            if one.recipe.supervision == "cells" and not one.model.selects and not beside:
                raise ValueError(
                    "recipe.supervision: only a model that selects can be told the cells; set "
                    "model.answer to select, or give such models an experiment of their own"
                )
            if one.model.selects and one.zero_shot:
                raise ValueError("recipe.steps: a model that selects must be trained; raise it")
            if one.recipe.cut_to_rows and isinstance(self.data.train, Synthetic):
                raise ValueError("recipe.cut_to_rows is for real tables; set data.train.rows")
            if one.model.tokenizer == FREQUENT_WORDS:
                _require_equal_words(self.encodings.select())
        return self

    @model_validator(mode="after")
    def _has_the_data_that_it_names(self) -> Self:
        variants = [self.at(variant) for variant in self.variants]
        for split in ("train", "validation"):
            if getattr(self.data, split) is None and any(one.recipe.steps for one in variants):
                raise ValueError(f"data.{split} is missing; give it, or set recipe.steps to 0")
        if self.data.train is None and any(one.model.prompt.shots for one in variants):
            raise ValueError("model.prompt.shots are drawn from data.train, which is missing")
        for name, files in self.baselines.items():
            if strangers := [test_set for test_set in files if test_set not in self.data.test]:
                raise ValueError(
                    f"baselines.{name}: {strangers[0]} is not one of the test sets, which are "
                    + ", ".join(self.data.test)
                )
        return self

    @model_validator(mode="after")
    def _asks_only_what_the_model_can_do(self) -> Self:
        variants = [self.at(variant) for variant in self.variants]
        if any(one.model.prompt.reasoning and not one.zero_shot for one in variants):
            raise ValueError(
                "model.prompt.reasoning: training teaches the answer alone; set recipe.steps to 0"
            )
        if not self.model.server:
            return self
        if not self.trains_nothing or not all(one.model.server for one in variants):
            raise ValueError("a served model cannot be trained; remove recipe.steps and init_from")
        if unused := sorted(self.model.model_fields_set & {"max_tokens", "overflow", "prefix"}):
            raise ValueError(
                f"model.{unused[0]}: a server is sent every table whole, and reads it in its own "
                "way; remove that key. model.max_answer_tokens limits a reply"
            )
        for encoding in self.encodings.select():
            if not zero_shot.LEVELS.items() <= encoding.levels.items():
                raise ValueError(
                    f"encodings: a server is given only text, so it cannot run {encoding}. "
                    "Vary T alone, as in `encodings: {T: [TMD, TCSV]}`"
                )
        if any(one.model.prompt.chat is False for one in variants) or self.decoding.beams > 1:
            raise ValueError(
                "a server chats, and searches no beams; remove model.prompt.chat and decoding"
            )
        return self

    @model_validator(mode="after")
    def _untrained_runs_differ(self) -> Self:
        variants = [self.at(variant) for variant in self.variants]
        if not (untrained := [one for one in variants if one.zero_shot]):
            return self
        if self.model.scratch:
            raise ValueError("recipe.steps: a model from scratch must be trained; raise it above 0")
        encodings = self.encodings.select()
        varied = [factor for factor in "BE" if len({e.levels[factor] for e in encodings}) > 1]
        varied += ["seeds"] * (len(set(self.seeds)) > 1)
        of_training = ("recipe.", "model.lora", "model.dropout", "model.bias_")
        for key in self.sweep if len(untrained) > 1 else ():
            if key.startswith(of_training) and key != "recipe.steps" and len(self.sweep[key]) > 1:
                varied.append(key)
        if varied:
            apart = ", or give steps 0 an experiment of its own" * (len(untrained) < len(variants))
            raise ValueError(
                f"with recipe.steps 0 nothing is trained, so {' and '.join(varied)} would only "
                "give identical runs, which are no replicates. Keep one level of each, as in "
                "`encodings: {B: B0, E: E0}` and `seeds: [0]`" + apart
            )
        return self


def _with_stock_defaults(given: dict[str, Any]) -> dict[str, Any]:
    """An experiment as it was written, with the defaults that it takes if it has no steps.

    Those of the model and the recipe are each variant's own. A section of the wrong kind is left
    for validation to name.
    """
    model, recipe, sweep = (given.get(key, {}) for key in ("model", "recipe", "sweep"))
    if given.get("init_from") or not all(isinstance(x, dict) for x in (model, recipe, sweep)):
        return given
    if model.get("server"):
        given = merge({"recipe": {"steps": 0}}, given)
    levels = sweep.get("recipe.steps", [given.get("recipe", {}).get("steps")])
    # Snakemake's --config leaves a number as text.
    untrained = [str(steps) == "0" for steps in levels] if isinstance(levels, list | tuple) else []
    if not any(untrained):
        return given
    given = merge({"decoding": zero_shot.DECODING}, given)
    grid = given.get("encodings", {"T": zero_shot.FORMATS})
    if all(untrained) and isinstance(grid, dict) and not (grid.get("names") or grid.get("include")):
        given["encodings"] = zero_shot.LEVELS | grid
    return given


def _require_equal_words(encodings: list[Encoding]) -> None:
    """Refuse a comparison that an encoding would lose because of the tokenizer."""
    for encoding in encodings:
        relations = encoding.relations
        if not relations.reads_text or (relations.parts and "words" not in relations.parts):
            raise ValueError(
                f"the tokenizer {FREQUENT_WORDS} gives all rare words one token, so with "
                f"{encoding.B} a model could not tell which are equal. Use BMATCH, or the "
                f"tokenizer {SUBWORDS}"
            )


def _factor(key: str) -> str:
    return key.rpartition(".")[2]


def _text(level: Any) -> str:
    return level if isinstance(level, str) else json.dumps(level)


def _slug(key: str, level: Any) -> str:
    return f"{_factor(key)}={re.sub(r'[^A-Za-z0-9_.-]', '_', _text(level))}"


def _shortened(slug: str) -> str:
    """The slug, with a long level replaced by its beginning and a hash of the whole."""
    factor, _, level = slug.partition("=")
    if len(level) <= LONGEST_LEVEL:
        return slug
    ending = f"-{digest(level)}"
    return f"{factor}={level[: LONGEST_LEVEL - len(ending)]}{ending}"
