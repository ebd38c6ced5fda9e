"""Settings of an experiment that are each valid, and cannot go together."""

from typing import TYPE_CHECKING

from tabenc.config import zero_shot
from tabenc.config.run import FREQUENT_WORDS, SUBWORDS
from tabenc.config.sources import Synthetic
from tabenc.encoding.grid import Encoding

if TYPE_CHECKING:
    from tabenc.config.experiment import Experiment


def refuse(experiment: "Experiment") -> None:
    """Raise a ValueError that names the first conflict, if there is one."""
    _recipe_suits_the_model(experiment)
    _has_the_data_that_it_names(experiment)
    _asks_only_what_the_model_can_do(experiment)
    _untrained_runs_differ(experiment)


def _recipe_suits_the_model(experiment: "Experiment") -> None:
    variants = experiment.at_each_variant
    # In a sweep of the way of answering, the generating models learn from the answers.
    beside = (
        any(one.told_cells for one in variants) and "recipe.supervision" not in experiment.sweep
    )
    for one in variants:
        if one.recipe.supervision == "cells" and not one.model.selects and not beside:
            raise ValueError(
                "recipe.supervision: only a model that selects can be told the cells; set "
                "model.answer to select, or give such models an experiment of their own"
            )
        if one.model.selects and one.zero_shot:
            raise ValueError("recipe.steps: a model that selects must be trained; raise it")
        if one.recipe.cut_to_rows and isinstance(experiment.data.train, Synthetic):
            raise ValueError("recipe.cut_to_rows is for real tables; set data.train.rows")
        if one.model.tokenizer == FREQUENT_WORDS:
            _require_equal_words(experiment.encodings.select())


def _has_the_data_that_it_names(experiment: "Experiment") -> None:
    variants = experiment.at_each_variant
    for split in ("train", "validation"):
        if getattr(experiment.data, split) is None and any(one.recipe.steps for one in variants):
            raise ValueError(f"data.{split} is missing; give it, or set recipe.steps to 0")
    if experiment.data.train is None and any(one.model.prompt.shots for one in variants):
        raise ValueError("model.prompt.shots are drawn from data.train, which is missing")
    for name, files in experiment.baselines.items():
        if strangers := [test_set for test_set in files if test_set not in experiment.data.test]:
            raise ValueError(
                f"baselines.{name}: {strangers[0]} is not one of the test sets, which are "
                + ", ".join(experiment.data.test)
            )


def _asks_only_what_the_model_can_do(experiment: "Experiment") -> None:
    variants = experiment.at_each_variant
    if any(one.model.prompt.reasoning and not one.zero_shot for one in variants):
        raise ValueError(
            "model.prompt.reasoning: training teaches the answer alone; set recipe.steps to 0"
        )
    if not experiment.model.server:
        return
    if not experiment.trains_nothing or not all(one.model.server for one in variants):
        raise ValueError("a served model cannot be trained; remove recipe.steps and init_from")
    if unused := sorted(experiment.model.model_fields_set & {"max_tokens", "overflow", "prefix"}):
        raise ValueError(
            f"model.{unused[0]}: a server is sent every table whole, and reads it in its own "
            "way; remove that key. model.max_answer_tokens limits a reply"
        )
    for encoding in experiment.encodings.select():
        if not zero_shot.LEVELS.items() <= encoding.levels.items():
            raise ValueError(
                f"encodings: a server is given only text, so it cannot run {encoding}. "
                "Vary T alone, as in `encodings: {T: [TMD, TCSV]}`"
            )
    if any(one.model.prompt.chat is False for one in variants) or experiment.decoding.beams > 1:
        raise ValueError(
            "a server chats, and searches no beams; remove model.prompt.chat and decoding"
        )


def _untrained_runs_differ(experiment: "Experiment") -> None:
    variants = experiment.at_each_variant
    if not (untrained := [one for one in variants if one.zero_shot]):
        return
    if experiment.model.scratch:
        raise ValueError("recipe.steps: a model from scratch must be trained; raise it above 0")
    encodings = experiment.encodings.select()
    varied = [factor for factor in "BE" if len({e.levels[factor] for e in encodings}) > 1]
    varied += ["seeds"] * (len(set(experiment.seeds)) > 1)
    of_training = ("recipe.", "model.lora", "model.dropout", "model.bias_")
    for key in experiment.sweep if len(untrained) > 1 else ():
        if key.startswith(of_training) and key != "recipe.steps" and len(experiment.sweep[key]) > 1:
            varied.append(key)
    if varied:
        apart = ", or give steps 0 an experiment of its own" * (len(untrained) < len(variants))
        raise ValueError(
            f"with recipe.steps 0 nothing is trained, so {' and '.join(varied)} would only "
            "give identical runs, which are no replicates. Keep one level of each, as in "
            "`encodings: {B: B0, E: E0}` and `seeds: [0]`" + apart
        )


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
