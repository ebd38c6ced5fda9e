"""The jobs that come before any training: download and generate."""

from pathlib import Path

from tabenc.config.folder import Folder
from tabenc.config.sources import Dataset, File
from tabenc.core.errors import TabencError
from tabenc.core.files import sha256
from tabenc.core.hub import weight_files, weights_checksum
from tabenc.data.datasets import download as downloads
from tabenc.data.prepare import prepare
from tabenc.pipeline.identity.checksums import of_archive, of_examples, of_model
from tabenc.pipeline.identity.examples import of_file
from tabenc.pipeline.plan import Plan
from tabenc.pipeline.storage.steps import pin, pinned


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
    columns = plan.study.experiments[experiment].prompt_columns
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
        record["checksums"] = of_file(out, columns)._asdict()


def _require_unchanged(path: str, planned: str, now: str) -> None:
    if now != planned:
        raise TabencError(f"{path} was edited after the workflow started; start it again")
