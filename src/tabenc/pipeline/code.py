"""Fingerprints of the library's code, and which of it each stage depends on."""

from collections.abc import Iterator
from pathlib import Path

from tabenc.core import syntax
from tabenc.core.files import sha256

PACKAGE = Path(__file__).resolve().parents[1]
TEMPLATE = PACKAGE / "template"  # in a wheel: the workflow's files

# Each stage: the paths that count, and those among them that do not. What a stage takes from an
# earlier one is not listed again. config/ counts through the values that it resolves to.
_NOT_A_SOURCE = ("data/predictions.py", "data/datasets/download.py", "data/synthetic/baseline.py")
_DATASETS = ("data/datasets/",)
_GENERATOR = ("data/synthetic/",)
_DATA = ("data/", "core/table.py")
STAGES: dict[str, tuple[tuple[str, ...], tuple[str, ...]]] = {
    "synthetic": (_DATA, (*_NOT_A_SOURCE, *_DATASETS, "data/tables/")),
    "file": (_DATA, (*_NOT_A_SOURCE, *_DATASETS, *_GENERATOR)),
    "wikisql": (_DATA, (*_NOT_A_SOURCE, *_GENERATOR, "data/datasets/wtq.py")),
    "wtq": (_DATA, (*_NOT_A_SOURCE, *_GENERATOR, "data/datasets/wikisql.py")),
    "shuffle": (("data/synthetic/sql.py",), ()),
    "check": (("encoding/", "tokens/"), ()),
    "train": (("encoding/", "tokens/", "attention/", "models/", "training/"), ()),
    "evaluate": (("inference/evaluate.py",), ()),
    "score": (("scoring/", "data/predictions.py", "data/synthetic/"), ()),
    "analyse": (("analysis/", "config/analysis.py"), ()),
    "figures": (("figures/",), ()),
    "report": (("report/",), ()),
}


def sources(folder: Path) -> Iterator[Path]:
    """Its files, without caches and editors' scratch files."""
    for path in sorted(folder.rglob("*")):
        hidden = any(
            part.startswith((".", "#", "__pycache__")) for part in path.relative_to(folder).parts
        )
        if path.is_file() and not hidden and not path.name.endswith("~"):
            yield path


def fingerprints(folder: Path = PACKAGE) -> dict[str, str]:
    paths = (path for path in sources(folder) if not path.is_relative_to(TEMPLATE))
    return {path.relative_to(folder).as_posix(): fingerprint(path) for path in paths}


def fingerprint(path: Path) -> str:
    """Of what a file does: comments, docstrings and layout do not count."""
    if path.suffix != ".py":
        return sha256(path)[:16]
    return syntax.fingerprint(syntax.parse(path.read_bytes(), path))


def of_stage(code: dict[str, str], stage: str) -> dict[str, str]:
    counted, excepted = STAGES[stage]
    return {
        path: value
        for path, value in code.items()
        if path.startswith(counted) and not path.startswith(excepted)
    }
