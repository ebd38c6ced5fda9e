"""The jobs that come before any training: download, generate and check."""

import logging
from collections.abc import Iterable, Iterator
from itertools import product
from pathlib import Path

import tokenizers

from tabenc.config.experiment import Experiment
from tabenc.config.folder import Folder
from tabenc.config.run import LEARNT, WORDS, Model
from tabenc.config.sources import Dataset, File, Source
from tabenc.core.errors import TabencError
from tabenc.core.files import digest, sha256
from tabenc.core.hub import ENCODER_DECODERS, backbone_type, weight_files, weights_checksum
from tabenc.core.table import Example
from tabenc.data.datasets import download as downloads
from tabenc.data.examples import read_examples
from tabenc.data.prepare import prepare
from tabenc.data.synthetic import Generator
from tabenc.encoding.grid import Encoding
from tabenc.encoding.layouts import LAYOUTS
from tabenc.pipeline.identity.checksums import of_archive, of_examples, of_model
from tabenc.pipeline.identity.examples import of_file, of_stream
from tabenc.pipeline.plan import Plan
from tabenc.pipeline.storage.steps import pin, pinned
from tabenc.scoring.leaks import identities, met_before
from tabenc.tokens.reader import Reader
from tabenc.tokens.tokenizer import WORDS_IN_A_FORMAT
from tabenc.training.examples import learn_tokenizer
from tabenc.training.supervision import check_supervision

# The settings that change no token.
NOT_READ = {"scratch", "dropout", "bias_per_head", "bias_scale", "lora"}
logger = logging.getLogger(__name__)


def download(plan: Plan, dataset: str) -> None:
    with plan.step("download", dataset).stamping() as record:
        archive, out = plan.archive(dataset), plan.folder.download(dataset)
        first = pinned(plan.folder, archive.location)
        wanted = first and (archive.sha256 or first).lower()
        have_it = out.is_file() and sha256(out) == first == wanted
        record["sha256"] = first if have_it else downloads.download(archive, out)
        pin(plan.folder, archive.location, record["sha256"])


def backbone_checksum(folder: Folder, backbone: str, planned: str | None) -> str:
    """The checksum of its weights, which must be those that the study's other runs start from.

    `planned` is the checksum of its folder when the workflow started, unless it is from the hub.
    """
    checksum = weights_checksum(weight_files(backbone))
    if planned:
        _require_unchanged(backbone, planned, of_model(Path(backbone)))
    else:
        pin(folder, backbone, checksum)
    return checksum


def generate(plan: Plan, experiment: str, split: str) -> None:
    source = plan.study.experiments[experiment].data.splits[split]
    out = plan.folder.examples(experiment, split)
    archive = plan.local_archive(source.dataset) if isinstance(source, Dataset) else None
    with plan.step("generate", experiment, split).stamping() as record:
        if dataset := plan.downloaded(source):
            (downloading := plan.step("download", dataset)).require_current()
            record["archive_sha256"] = downloading.record()["sha256"]
        prepare(source, out, archive)
        if isinstance(source, File):
            path = str(source.file)
            _require_unchanged(path, plan.checksums[path], of_examples(source.file))
        elif archive and not dataset:
            record["archive_sha256"] = plan.checksums[archive.location]
            _require_unchanged(archive.location, record["archive_sha256"], of_archive(archive))
        record["checksums"] = of_file(out)._asdict()


def _require_unchanged(path: str, planned: str, now: str) -> None:
    if now != planned:
        raise TabencError(f"{path} was edited after the workflow started; start it again")


def check(plan: Plan, name: str) -> None:
    """Fetch the backbone, and read every example as the models will, so no run fails on one."""
    experiment = plan.study.experiments[name]
    data, models = experiment.data, [experiment.at(one).model for one in experiment.variants]
    with plan.step("check", name).stamping() as record:
        encodings = experiment.encodings.select()
        reading = {model.model_dump_json(exclude=NOT_READ): model for model in models}.values()
        learnt = [(model, _learnt_tokenizer(plan, name, model)) for model in reading]

        def readers_for(chosen: Iterable[Encoding]) -> list[Reader]:
            return [
                Reader.load(encoding, model, learnt=backend)
                for encoding, (model, backend) in product(chosen, learnt)
            ]

        readers = readers_for({encoding.T: encoding for encoding in encodings}.values())
        pretrained = [model for model in models if not model.scratch]
        for model in pretrained:
            if backbone_type(model.backbone) not in ENCODER_DECODERS or model.lora:
                from tabenc.models.pretrained import try_out

                try_out(model)  # before the download of its weights
        for backbone in {model.backbone for model in pretrained}:
            backbone_checksum(plan.folder, backbone, plan.checksums.get(backbone))
        for warning in dict.fromkeys(_doubts(experiment, readers)):
            logger.warning("experiments.%s: %s", name, warning)
        # A user's positions and embeddings may fail on a table that is unlike those of their trial.
        own = {
            (one.T, one.PE, one.E): one
            for one in encodings
            if {f"positions {one.PE}", f"embeddings {one.E}"} & plan.defined.keys()
        }
        others = readers_for(own.values())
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
            record["splits"][split] = _survey(readers, examples, where)
            for reader in others:
                reader.survey(examples)
            found, is_test = list(identities(examples)), split.startswith("test/")
            if split != "train":
                into = "training or validation" if is_test else "training"
                leaked = sum(one in met or (is_test and one in inherited) for one in found)
                _warn_of_leaks(where, leaked, len(found), into)
            if not is_test:
                met.update(found)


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
    if experiment.zero_shot and all(r.frame and r.settings.prefix != "causal" for r in readers):
        yield (
            "the model is not trained, and has never seen a bidirectional input. For the stock "
            "model's scores, set model.prefix to causal"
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
