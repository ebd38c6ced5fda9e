"""The code that each stage's results depend on, which is found by following its imports."""

import ast
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from tabenc.core import syntax
from tabenc.core.files import read_json, sha256, write_json

PACKAGE = Path(__file__).resolve().parents[2]
RELEASED = Path(__file__).with_name("released.json")  # `make fingerprints` writes it
Fingerprints = dict[str, str]  # by a file's path in the package


class Stage(NamedTuple):
    entries: tuple[str, ...]  # the files that its job starts from
    skipped: tuple[str, ...] = ()  # paths that it imports, and whose code cannot change its result
    version: int | None = None  # raise it when a release changes the stage's numbers


# These find or copy files, or count through the values that they resolve to.
NEUTRAL = ("config/", "core/", "data/datasets/download.py")
_PAGE = (
    *("report.html", "first_screen.html", "compare.html"),
    *("report.css", "report.js", "compare.js", "references.bib"),
)
# A run's data counts by the checksum of its examples, and not by the code that made them. An
# untrained model's replies are kept whole, and scoring reads them again.
_ELSEWHERE = ("data/", "tokens/free_text.py")
STAGES = {
    "train": Stage(
        ("training/loop.py",), (*_ELSEWHERE, "training/curves.py", "training/watch.py"), 1
    ),
    "evaluate": Stage(("inference/evaluate.py",), _ELSEWHERE, 1),
    # These are cheap and have no version, so an upgrade that touches their code runs them again.
    "generate": Stage(("data/prepare.py", "core/table.py", "pipeline/identity/examples.py")),
    "check": Stage(("tokens/reader.py",)),
    "score": Stage(("scoring/score_runs.py",)),
    "analyse": Stage(("analysis/analyse.py", "config/analysis.py")),
    "figures": Stage(("figures/render.py",)),
    "report": Stage(("report/page.py", *(f"report/{name}" for name in _PAGE))),
}


def of_stages(package: Path = PACKAGE) -> dict[str, Fingerprints]:
    """What each stage's code adds to a basis.

    Of a stage with a version that is only the files which differ from the release's, and the
    version once it has been raised. So an upgrade changes no basis unless it raises a version.
    """
    released, code = read_json(RELEASED), _imported(package)
    for name, stage in STAGES.items():
        if stage.version:
            edited = {path: now for path, now in code[name].items() if released.get(path) != now}
            raised = {f"{name} (by an upgrade)": str(stage.version)} if stage.version > 1 else {}
            code[name] = edited | raised
    return code


def versioned_files() -> Fingerprints:
    """What released.json would hold if the code were released as it is now."""
    code = _imported(PACKAGE)
    versioned = (code[name].items() for name, stage in STAGES.items() if stage.version)
    return dict(sorted(pair for files in versioned for pair in files))


def release() -> None:
    """Declare that the present code gives the numbers of its stages' versions."""
    write_json(RELEASED, versioned_files())


def _imported(package: Path) -> dict[str, Fingerprints]:
    read = cache(partial(_read, package))
    code: dict[str, Fingerprints] = {}
    for name, stage in STAGES.items():
        code[name], waiting = {}, list(stage.entries)
        while waiting:
            if (path := waiting.pop()) not in code[name]:
                code[name][path], imports = read(path)
                waiting += (one for one in imports if not one.startswith(NEUTRAL + stage.skipped))
    return code


def _read(package: Path, path: str) -> tuple[str, list[str]]:
    """A file's fingerprint, and the package's files that it imports."""
    file = package / path
    if file.suffix != ".py":
        return sha256(file)[:16], []
    fingerprint, names = _parsed(file.read_bytes(), file, path)
    candidates = (name + ending for name in names for ending in (".py", "/__init__.py"))
    return fingerprint, [one for one in candidates if (package / one).is_file()]


@cache  # parsing is most of the time that a plan takes
def _parsed(source: bytes, file: Path, path: str) -> tuple[str, frozenset[str]]:
    """A module's fingerprint, and what it imports from the package, as paths with no ending."""
    tree = syntax.parse(source, file)
    names = {
        "/".join(parts[1:end])
        for parts in _imports(tree, ["tabenc", *Path(path).parent.parts])
        if parts[0] == "tabenc"
        for end in range(2, len(parts) + 1)  # importing a module runs the packages above it
    }
    return syntax.fingerprint(tree), frozenset(names)


def _imports(tree: ast.Module, own_package: list[str]) -> Iterator[list[str]]:
    """The parts of each name that is imported anywhere in a module. It may name a function."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = own_package[: len(own_package) + 1 - node.level] if node.level else []
            module = node.module.split(".") if node.module else []
            yield from ([*base, *module, alias.name] for alias in node.names)
