"""A small question and table, as the models of a study read them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tabenc.analysis.analysed_study import AnalysedStudy
from tabenc.config.run import LEARNT, WORDS, Model
from tabenc.core.hub import CONFIG, TOKENIZER, TOKENIZER_CONFIG, cached
from tabenc.core.table import Example, Table
from tabenc.encoding.coordinates import Coordinates
from tabenc.encoding.grid import Encoding
from tabenc.figures.drawn import A_RUN, LacksDataError
from tabenc.scoring.scored_study import MISSING
from tabenc.tokens.prompt_text import text_of
from tabenc.tokens.reader import Reader

QUESTION = "SELECT C1 FROM w"
NO_LIMIT = 32768  # tokens, so that the sample loses no row


class Trained(NamedTuple):
    """One of the study's models, by all that decides what it is given."""

    encoding: Encoding
    settings: Model
    decoder_only: bool


class Sample(NamedTuple):
    tokens: np.ndarray  # as text
    coordinates: Coordinates


def models_run(results: AnalysedStudy) -> list[Trained]:
    """The models that have a run, in the order of the config."""
    runs = results.runs[results.runs["status"] != MISSING].drop_duplicates(["experiment", "label"])
    if runs.empty:
        raise LacksDataError(A_RUN)
    return [
        Trained(
            Encoding.parse(run.encoding),
            results.model(run.experiment, run.variant),
            bool(run.decoder_only),
        )
        for run in runs.itertuples()
    ]


def read(models: Sequence[Trained], table: Table) -> Iterator[Sample]:
    """The input of each model for QUESTION and this table."""
    readers: dict[tuple[str, bool], Reader] = {}  # a tokenizer is slow to load
    for model in models:
        key = model.settings.model_dump_json(), model.decoder_only
        if key not in readers:
            readers[key] = Reader.load(model.encoding, _offline(model), model.decoder_only)
        loaded = readers[key]
        reader = Reader(loaded.tokenizer, model.encoding, loaded.settings, loaded.frame)
        columns = {name: f"{{{name}}}" for name in model.settings.prompt.columns}
        given = reader.input(Example("sample", table, QUESTION, [], None, columns))
        tokens = [_spelling(reader, token) for token in given.tokens[0].tolist()]
        yield Sample(np.array(tokens), given.coordinates)


def tokens_in_words(drawn: Sequence[Trained], every: Sequence[Trained]) -> str:
    """The sentences that say whose tokens are drawn, and how they differ from a model's."""
    names = {one.settings.tokenizer_name: _is_at_hand(one) for one in drawn}
    sentences = []
    if found := [name for name, at_hand in names.items() if at_hand]:
        sentences.append(f"Tokenizer: {', '.join(found)}.")
    if names.keys() & LEARNT:
        sentences.append("The built-in tokenizer stands in for the one that the models learnt.")
    if lacking := [name for name, at_hand in names.items() if not at_hand and name not in LEARNT]:
        sentences.append(
            f"The tokenizer of {', '.join(lacking)} was not on this machine, so the built-in one "
            "stands in for it, and splits the text differently."
        )
    if any(one.settings.prompt.shots for one in drawn):
        sentences.append("The solved examples, which are global, are left out.")
    if any(one.settings.prompt.chat for one in drawn):
        sentences.append("The chat template's own tokens, which are global, are left out.")
    if len({(one.settings.tokenizer_name, one.settings.prompt) for one in every}) > 1:
        sentences.append(
            "The study has several tokenizers or prompts, and each panel shows the first that was "
            "run with it. tabenc encode shows any other."
        )
    return " ".join(sentences)


def _is_at_hand(model: Trained) -> bool:
    """Whether the model's tokenizer loads without a download."""
    name = model.settings.tokenizer_name
    files = [(name, TOKENIZER)]
    if model.decoder_only:
        files += [(name, TOKENIZER_CONFIG), (model.settings.backbone, CONFIG)]
    return name == WORDS or (not model.settings.server and all(cached(*file) for file in files))


def _offline(model: Trained) -> Model:
    """The model's settings, changed so that reading needs no network and no Transformers."""
    prompt = model.settings.prompt
    if prompt.chat:
        prompt = prompt.model_copy(update={"text": text_of(prompt), "chat": False})
    tokenizer = model.settings.tokenizer_name if _is_at_hand(model) else WORDS
    changes = {"tokenizer": tokenizer, "prompt": prompt, "max_tokens": NO_LIMIT}
    return model.settings.model_copy(update=changes)


def _spelling(reader: Reader, token: int) -> str:
    text = reader.tokenizer.text([token]) or reader.tokenizer.token(token)
    return text.replace("\n", "↵").strip() or "␣"
