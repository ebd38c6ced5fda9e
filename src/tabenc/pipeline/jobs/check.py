"""The job that reads every example as the models will, so that no run fails on one."""

import logging
from collections.abc import Iterable, Iterator
from itertools import product

import tokenizers

from tabenc.config.experiment import Experiment
from tabenc.config.run import LEARNT, WORDS, Model
from tabenc.config.sources import Dataset, File, Source
from tabenc.core.errors import TabencError
from tabenc.core.files import digest
from tabenc.core.hub import ENCODER_DECODERS, backbone_type
from tabenc.core.table import Example
from tabenc.data.examples import read_examples
from tabenc.data.synthetic import Generator
from tabenc.encoding.grid import Encoding
from tabenc.encoding.layouts import LAYOUTS
from tabenc.pipeline.identity.examples import of_stream
from tabenc.pipeline.jobs.data import backbone_checksum
from tabenc.pipeline.plan import Plan
from tabenc.pipeline.served import shots_of
from tabenc.pipeline.state import State
from tabenc.scoring.baselines import read_baseline
from tabenc.scoring.leaks import identities, met_before
from tabenc.tokens.prompt_text import around_table
from tabenc.tokens.reader import Reader
from tabenc.tokens.tokenizer import WORDS_IN_A_FORMAT
from tabenc.training.examples import learn_tokenizer
from tabenc.training.supervision import check_supervision

# The settings that change no token.
NOT_READ = {"scratch", "dropout", "bias_per_head", "bias_scale", "lora"}
logger = logging.getLogger(__name__)


def check(plan: Plan, name: str) -> None:
    """Fetch the backbone, try it and the examples out, and warn of leaks."""
    experiment = plan.study.experiments[name]
    data, encodings = experiment.data, experiment.encodings.select()
    with plan.step("check", name).stamping() as record:
        readers = _readers(plan, name, {one.T: one for one in encodings}.values())
        _try_backbones(plan, experiment, readers)
        for warning in dict.fromkeys(_doubts(experiment, readers)):
            logger.warning("experiments.%s: %s", name, warning)
        # A user's positions and embeddings may fail on a table that is unlike those of their trial.
        own = {
            (one.T, one.PE, one.E): one
            for one in encodings
            if {f"positions {one.PE}", f"embeddings {one.E}"} & plan.defined.keys()
        }
        others = _readers(plan, name, own.values()) if own else []
        streams = plan.streams(name).values()
        record["streams"] = {digest(plan.source(one)): of_stream(one)._asdict() for one in streams}
        record["splits"] = {}
        inherited, met = met_before(plan.study, plan.folder, experiment.init_from), set[str]()
        for split, source in {"train": data.train, **data.splits}.items():
            if source is None:
                continue
            where = f"experiments.{name}.data.{split.replace('/', '.')}"
            examples = _examples(plan, name, split, source)
            for supervision in experiment.supervisions if split == "train" else ():
                check_supervision(examples, supervision, where)
            if split != "train" or not experiment.trains_nothing:  # which reads only its shots
                _require_columns(experiment, examples, where)
                record["splits"][split] = _survey(readers, examples, where) if readers else {}
                for reader in others:
                    reader.survey(examples)
            found, is_test = list(identities(examples)), split.startswith("test/")
            if split != "train":
                into = "training or validation" if is_test else "training"
                leaked = sum(one in met or (is_test and one in inherited) for one in found)
                _warn_of_leaks(where, leaked, len(found), into)
            if not is_test:
                met.update(found)
            for files in experiment.baselines.values() if is_test else ():
                if file := files.get(split.removeprefix("test/")):
                    read_baseline(file, examples)


def _readers(plan: Plan, name: str, encodings: Iterable[Encoding]) -> list[Reader]:
    """A reader for each encoding, and each way in which the models that run here read."""
    experiment = plan.study.experiments[name]
    variants = [one for one in experiment.at_each_variant if not one.model.server]
    distinct = {(x.model.model_dump_json(exclude=NOT_READ), x.zero_shot): x for x in variants}
    ways = [
        {
            "settings": one.model,
            "learnt": _learnt_tokenizer(plan, name, one.model),
            "zero_shot": one.zero_shot,
            "shots": shots_of(State(plan), name, one.model.prompt.shots),
        }
        for one in distinct.values()
    ]
    return [Reader.load(encoding, **way) for encoding, way in product(encodings, ways)]  # type: ignore[arg-type]


def _try_backbones(plan: Plan, experiment: Experiment, readers: list[Reader]) -> None:
    # The readers have the lengths of an untrained model, which its own files decide.
    models = [one.model for one in experiment.at_each_variant if not one.zero_shot]
    models = [x for x in dict.fromkeys([*models, *(r.settings for r in readers)]) if not x.scratch]
    for model in models:
        if backbone_type(model.backbone) not in ENCODER_DECODERS or model.lora:
            from tabenc.models.pretrained import try_out

            try_out(model)  # before the download of its weights
    for backbone in {model.backbone for model in models}:
        backbone_checksum(plan.folder, backbone, plan.checksums.get(backbone))


def _require_columns(experiment: Experiment, examples: list[Example], where: str) -> None:
    """Raise if an example lacks a column that a prompt names."""
    for model in (one.model for one in experiment.at_each_variant):
        try:
            for example in examples if model.prompt.columns else ():
                around_table(model, example, model.prompt.columns)
        except TabencError as error:
            raise TabencError(f"{where}: {error}") from None


def _examples(plan: Plan, name: str, split: str, source: Source) -> list[Example]:
    """The examples of a split's file, or the first of an endless stream."""
    if split in plan.study.experiments[name].data.splits:
        return read_examples(plan.folder.examples(name, split))
    assert not isinstance(source, File | Dataset)
    stream = Generator(source)
    return [stream[index] for index in range(500)]


def _learnt_tokenizer(plan: Plan, name: str, model: Model) -> tokenizers.Tokenizer | None:
    """The tokenizer that the experiment's runs will learn, or take from those they start from."""
    if model.tokenizer not in LEARNT:
        return None
    while parent := plan.study.experiments[name].init_from:
        name = parent
    data = plan.study.experiments[name].data
    streams = list(plan.streams(name).values())
    if "train" not in data.splits:
        return learn_tokenizer(model, streams)
    return learn_tokenizer(model, [read_examples(plan.folder.examples(name, "train")), *streams])


def _warn_of_leaks(where: str, leaked: int, count: int, into: str) -> None:
    if leaked:
        logger.warning(
            f"{where}: {leaked:,} of {count:,} examples are leaked: their table and question are "
            f"also in the {into} data"
        )


def _doubts(experiment: Experiment, readers: list[Reader]) -> Iterator[str]:
    """What is allowed, and yet would mislead whoever did not mean it."""
    for reader in readers:
        if reader.settings.tokenizer_name == WORDS and LAYOUTS[reader.encoding.T].lines:
            yield WORDS_IN_A_FORMAT
    if experiment.zero_shot and any(
        r.decoder_only and r.settings.prefix != "causal" for r in readers
    ):
        yield (
            "the model is not trained, and has never seen a bidirectional input. For the stock "
            "model's scores, remove model.prefix"
        )


def _survey(readers: list[Reader], examples: list[Example], where: str) -> dict[str, object]:
    surveys: dict[str, object] = {}
    for reader in readers:
        markers, settings = reader.encoding.T, reader.settings
        try:
            surveys[markers] = found = reader.survey(examples)
        except TabencError as error:
            raise TabencError(f"{where}, under {markers}: {error}") from None
        if found["shortened"]:
            logger.warning(
                f"{where}: under {markers}, {found['shortened']} of {found['n']} tables lose rows "
                f"to fit max_tokens ({settings.max_tokens})"
            )
    readers[0].warn_of_unknown(examples, where)
    if found["long_answers"]:
        logger.warning(
            f"{where}: {found['long_answers']} of {found['n']} answers are longer than "
            f"max_answer_tokens ({settings.max_answer_tokens}), so no model can give them"
        )
    return surveys
