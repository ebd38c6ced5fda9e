"""Running users' extension files. What such a file imports is `tabenc.extend`."""

import ast
import hashlib
import sys
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from tabenc.core import syntax
from tabenc.core.errors import TabencError
from tabenc.plugins import registry
from tabenc.plugins.item import Item, blame

__all__ = ["load", "run"]


class Extension(NamedTuple):
    """A user's file that has been run."""

    tree: ast.Module
    namespace: dict[str, Any]
    items: list[Item]


_ran: dict[str, Extension] = {}  # by contents, so that a frozen copy is the same extension
_from_path: dict[Path, list[Item]] = {}


def load(paths: Sequence[Path]) -> dict[str, str]:
    """Register what the files define. Return each item's fingerprint, keyed like `mask M7`.

    That is the fingerprint of its whole file. An item replaces one of its name from an earlier
    call. A failure registers nothing.
    """
    files = {path.resolve(): run(path) for path in map(Path, paths)}
    items: dict[str, Item] = {}
    fingerprints: dict[str, str] = {}
    for extension in files.values():
        fingerprint = syntax.fingerprint(extension.tree)
        for item in extension.items:
            if (first := items.setdefault(item.key, item)) is not item:
                raise item.mistake(f"it is also defined in {first.place}; rename one of the two")
            fingerprints[item.key] = fingerprint
    for path, extension in files.items():
        for stale in _from_path.get(path, []):
            if items.get(stale.key) is not stale:
                registry.remove(stale)
        _from_path[path] = extension.items
    for item in items.values():
        registry.install(item)
    return fingerprints


def run(path: Path) -> Extension:
    """What the file defines, once each item has been tried out. It registers nothing."""
    try:
        source = path.read_bytes()
    except OSError as error:
        raise TabencError(f"extension file {path}: {error.strerror}; check the path") from None
    checksum = hashlib.sha256(source).hexdigest()
    if checksum not in _ran:
        _ran[checksum] = _run(source, path, f"tabenc_extension_{checksum[:16]}")
    return _ran[checksum]


def _run(source: bytes, path: Path, name: str) -> Extension:
    tree = syntax.parse(source, path)
    _require_one_file(tree, path)
    module = sys.modules[name] = ModuleType(name)  # where dataclasses and pickle look for it
    module.__file__ = str(path)
    with registry.collecting(str(path)) as items, blame(str(path), 1):
        exec(compile(tree, str(path), "exec"), vars(module))
    if not items:
        raise TabencError(
            f"{path} defines nothing; use mask, @template or another function of tabenc.extend"
        )
    for item in items:  # only now, since an item may call what is defined below it
        registry.try_out(item)
    return Extension(tree, vars(module), items)


def _require_one_file(tree: ast.Module, path: Path) -> None:
    """A job runs a frozen copy of the file, and editing a neighbour would rerun nothing."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            names = [node.module or ""]
        else:
            continue
        for name in {name.partition(".")[0] for name in names} - {"", "tabenc", path.stem}:
            beside = path.parent / name
            if beside.with_suffix(".py").is_file() or (beside / "__init__.py").is_file():
                raise TabencError(
                    f"{path}, line {node.lineno}: an extension is one file, and cannot import "
                    f"its neighbour {name}; move what it needs into this file"
                )
