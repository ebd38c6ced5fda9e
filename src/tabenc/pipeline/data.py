"""The jobs that come before any training: download, generate and check."""

import logging
from itertools import product
from pathlib import Path

from tabenc.config.sources import Archive, Dataset, File
from tabenc.core.errors import TabencError
from tabenc.core.files import digest, sha256
from tabenc.core.hub import WEIGHTS, backbone_type, locate
from tabenc.core.table import Example
from tabenc.data.datasets import download as downloads
from tabenc.data.examples import read_examples
from tabenc.data.prepare import prepare
from tabenc.data.synthetic import Generator
from tabenc.pipeline.inputs import of_archive, of_examples, of_model
from tabenc.pipeline.plan import Plan
from tabenc.pipeline.state import pin, stamp_path, stamping, stored
from tabenc.tokens.reader import Reader

logger = logging.getLogger(__name__)


def download(plan: Plan, dataset: str) -> None:
    with stamping(plan, "download", dataset) as record:
        archive = plan.archive(dataset)
        record["sha256"] = downloads.download(archive, plan.folder.download(dataset))
        pin(plan, archive.location, record["sha256"])


def backbone_checksum(plan: Plan, backbone: str) -> str:
    """Of its weights, which must be those that the study's other runs start from."""
    checksum = sha256(locate(backbone, WEIGHTS))
    if backbone in plan.checksums:
        _unchanged(plan, backbone, of_model(Path(backbone)))
    else:
        pin(plan, backbone, checksum)
    return checksum


def generate(plan: Plan, experiment: str, split: str) -> None:
    source = plan.study.experiments[experiment].data.splits[split]
    out = plan.folder.examples(experiment, split)
    archive = plan.archive(source.dataset) if isinstance(source, Dataset) else None
    with stamping(plan, "generate", experiment, split) as record:
        if dataset := plan.downloaded(source):
            record["archive_sha256"] = stored(stamp_path(plan, "download", dataset))["sha256"]
            prepare(source, out, Archive(location=str(plan.folder.download(dataset))))
        else:
            prepare(source, out, archive)
            if isinstance(source, File):
                _unchanged(plan, str(source.file), of_examples(source.file))
            elif archive:
                _unchanged(plan, archive.location, of_archive(archive))
                record["archive_sha256"] = plan.checksums[archive.location]
        record["sha256"] = sha256(out)


def _unchanged(plan: Plan, path: str, checksum: str) -> None:
    if plan.checksums[path] != checksum:
        raise TabencError(f"{path} was edited after the workflow started; start it again")


def check(plan: Plan, name: str) -> None:
    """Fetch the backbone, and read every example as the models will, so no run fails on one."""
    experiment = plan.study.experiments[name]
    data, models = experiment.data, [experiment.at(one).model for one in experiment.variants]
    with stamping(plan, "check", name) as record:
        for backbone in {model.backbone for model in models if not model.scratch}:
            backbone_type(backbone)
            backbone_checksum(plan, backbone)
        # Only the markers and these settings change the tokens.
        markers = {encoding.T: encoding for encoding in experiment.encodings.select()}
        reading = {
            (m.tokenizer_name, m.lowercase, m.max_tokens, m.overflow, m.max_answer_tokens): m
            for m in models
        }
        readers = [Reader.load(*pair) for pair in product(markers.values(), reading.values())]
        record["splits"] = {}
        learnt: set[str] = set()
        for split, source in {"train": data.train, **data.splits}.items():
            where = f"experiments.{name}.data.{split.replace('/', '.')}"
            if split in data.splits:
                examples = read_examples(plan.folder.examples(name, split))
            else:
                assert not isinstance(source, File | Dataset)
                stream = Generator(source)
                examples = [stream[index] for index in range(500)]
            record["splits"][split] = _survey(readers, examples, where)
            if split == "train":
                learnt = set(map(_identity, examples))
            elif repeats := sum(_identity(example) in learnt for example in examples):
                logger.warning("%s: %d examples are also in the training data", where, repeats)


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
    if found["long_answers"]:
        logger.warning(
            f"{where}: {found['long_answers']} of {found['n']} answers are longer than "
            f"max_answer_tokens ({settings.max_answer_tokens}), so no model can give them"
        )
    return surveys


def _identity(example: Example) -> str:
    return digest([example.question, example.table.header, example.table.rows])
