"""Check the names and paths in a config, and take the checksums of the files that it names."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from tabenc.config.sources import Archive, Dataset, File, Source
from tabenc.config.study import Study
from tabenc.core.errors import TabencError
from tabenc.core.files import read_json, sha256, sha256_of, visible_files
from tabenc.core.hub import (
    CHAT_TEMPLATE,
    CONFIG,
    DECODERS,
    GENERATION_CONFIG,
    TOKENIZER,
    TOKENIZER_CONFIG,
    WEIGHTS,
)
from tabenc.core.table import metadata_value
from tabenc.data import synthetic
from tabenc.data.datasets.download import verify
from tabenc.data.examples import metadata_columns, referenced_files
from tabenc.scoring.metrics import METRICS
from tabenc.tokens.free_text import READINGS

MOST_VALUES = 50
PROMPT_FILES = (TOKENIZER_CONFIG, CHAT_TEMPLATE)  # which make the prompt of a decoder-only model


def checksums(study: Study) -> dict[str, str]:
    """The checksum of each file and folder that the config names, by its path as spelt there."""
    found: dict[str, str] = {}
    for name, experiment in study.experiments.items():
        data, models = experiment.data, [experiment.at(one).model for one in experiment.variants]
        lessons = {f"curriculum.{n}.train": one.train for n, one in enumerate(data.curriculum)}
        for split, source in {"train": data.train, **data.splits, **lessons}.items():
            with _under(f"experiments.{name}.data.{split.replace('/', '.')}"):
                _add_source(found, study, source)
        local = [model for model in models if not model.server]
        names = {name for model in local for name in (model.backbone, model.tokenizer_name)}
        for folder in sorted(names.difference(found)):
            if Path(folder).is_dir():
                found[folder] = of_model(Path(folder))
        for one in experiment.at_each_variant:
            if one.zero_shot and (path := Path(one.model.backbone, GENERATION_CONFIG)).is_file():
                found[str(path)] = sha256(path)
        for baseline, files in experiment.baselines.items():
            with _under(f"experiments.{name}.baselines.{baseline}"):
                found |= {str(file): sha256(_existing(file)) for file in files.values()}
        if experiment.reading not in READINGS:
            raise TabencError(
                f"experiments.{name}.reading: {experiment.reading!r} is not one of "
                + ", ".join(READINGS)
            )
        for metric in experiment.metrics:
            if metric not in METRICS:
                raise TabencError(
                    f"experiments.{name}.metrics: {metric!r} is not one of {', '.join(METRICS)}"
                )
    _require_slices(study)
    return found


def _require_slices(study: Study) -> None:
    if not study.analysis.slices:
        return
    tests = (test for one in study.experiments.values() for test in one.data.test.values())
    files = dict.fromkeys(test.file for test in tests if isinstance(test, File))
    examples = [metadata for file in files for metadata in metadata_columns(file)]
    for column in study.analysis.slices:
        values = {metadata_value(metadata, column) for metadata in examples} - {None}
        if not values:
            known = ", ".join(dict.fromkeys(key for metadata in examples for key in metadata))
            raise TabencError(
                f"analysis.slices: no file of test examples has a column {column!r}; "
                f"their metadata columns are: {known or 'none'}"
            )
        if len(values) > MOST_VALUES:
            raise TabencError(
                f"analysis.slices: {column} has {len(values):,} values, and a slice at most "
                f"{MOST_VALUES}; group them in a column of their own"
            )


def _add_source(found: dict[str, str], study: Study, source: Source | None) -> None:
    if isinstance(source, File):
        if str(source.file) not in found:
            found[str(source.file)] = of_examples(source.file)
    elif isinstance(source, Dataset):
        archive = getattr(study, source.dataset)
        if not archive.remote and archive.location not in found:
            found[archive.location] = of_archive(archive)
    elif source:
        synthetic.check(source)


def of_examples(path: Path) -> str:
    """The checksum of an EXAMPLES file and of every table file that it names."""
    tables = referenced_files(_existing(path))
    return _of_files([path, *tables]) if tables else sha256(path)


def _existing(path: Path) -> Path:
    if not path.is_file():
        raise TabencError(f"{path}: no such file; paths start at the folder you run in")
    return path


def of_model(folder: Path) -> str:
    files = [folder / name for name in (CONFIG, TOKENIZER, WEIGHTS)]
    if not files[2].exists():
        files += sorted(folder.glob("*-of-*.safetensors"))
    if holds_a_decoder(folder):
        files += (folder / name for name in PROMPT_FILES)
    return _of_files(file for file in files if file.exists())


def of_tokenizer_config(folder: Path) -> str | None:
    """The checksum of the files that give a prompt its chat template and its end token.

    None for a decoder-only model's folder, whose own checksum covers them.
    """
    if holds_a_decoder(folder):
        return None
    files = (folder / name for name in PROMPT_FILES)
    return sha256_of({file.name: sha256(file) for file in files if file.is_file()})


def holds_a_decoder(folder: Path) -> bool:
    return (folder / CONFIG).exists() and read_json(folder / CONFIG).get("model_type") in DECODERS


def of_archive(archive: Archive) -> str:
    return verify(archive) or _of_files(visible_files(Path(archive.location)))


def _of_files(paths: Iterable[Path]) -> str:
    return sha256_of([sha256(path) for path in paths])


@contextmanager
def _under(key: str) -> Iterator[None]:
    try:
        yield
    except (TabencError, OSError) as error:
        raise TabencError(f"{key}: {error}") from None
