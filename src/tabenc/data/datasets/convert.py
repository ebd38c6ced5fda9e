"""A public data set as EXAMPLES files."""

from pathlib import Path
from tempfile import TemporaryDirectory

from tabenc.config.sources import Archive
from tabenc.core.errors import TabencError
from tabenc.core.files import write_json
from tabenc.data.datasets.download import download, verify
from tabenc.data.datasets.wikisql import read_wikisql
from tabenc.data.datasets.wtq import read_wtq
from tabenc.data.examples import write_examples

DATASETS = {"wikisql": read_wikisql, "wtq": read_wtq}
SPLITS = ("train", "dev", "test")


def convert(dataset: str, archive: Archive, out: Path) -> dict[str, int]:
    """Write the three splits, then `source.json` on their origin. Return their sizes."""
    if dataset not in DATASETS:
        raise TabencError(f"unknown data set {dataset!r}; choose from {', '.join(DATASETS)}")
    if any((out / f"{split}.tables.jsonl").exists() for split in SPLITS):
        raise TabencError(f"{out}: WikiSQL's own files would be overwritten; choose another --out")
    with TemporaryDirectory() as scratch:
        path = Path(scratch, "download") if archive.remote else Path(archive.location)
        checksum = download(archive, path) if archive.remote else verify(archive)
        splits = DATASETS[dataset](path, SPLITS)
    record = out / "source.json"
    # The old record must not describe a conversion that stopped half way.
    record.unlink(missing_ok=True)
    for split, examples in splits.items():
        write_examples(out / f"{split}.jsonl", examples)
    counts = {split: len(examples) for split, examples in splits.items()}
    origin = {"dataset": dataset, "location": archive.location, "sha256": checksum}
    write_json(record, {"format": 1, **origin, "examples": counts})
    return counts
