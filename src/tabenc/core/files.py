"""Atomic writes, JSON records and checksums."""

import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from tabenc.core.errors import TabencError


class DamagedError(TabencError):
    """A file was cut short, or is otherwise not what was written."""


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path, with the same suffixes, that becomes `path` if the block succeeds.

    The block may make a file or a folder there.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".partial-{uuid.uuid4().hex[:8]}-{path.name}")
    try:
        yield scratch
        for file in scratch.rglob("*") if scratch.is_dir() else [scratch]:
            if file.is_file():
                with file.open("rb") as handle:
                    os.fsync(handle.fileno())
        if scratch.is_dir() and path.is_dir():
            shutil.rmtree(path)
        scratch.replace(path)
    finally:
        remove(scratch)


def remove(path: Path) -> None:
    """Delete a file or a folder, if it exists."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def remove_at_once(folder: Path) -> None:
    """Delete a folder, if it exists, so that a kill leaves no part of it under its name."""
    doomed = folder.with_name(f".removed-{folder.name}")
    remove(doomed)
    if folder.exists():
        remove(folder.rename(doomed))


def remove_empty_parents(path: Path, top: Path) -> None:
    """Delete the folders between `top` and `path` that hold nothing."""
    with suppress(OSError):
        for parent in path.relative_to(top).parents[:-1]:
            (top / parent).rmdir()


def visible_files(path: Path) -> Iterator[Path]:
    """The file, or a folder's files in order, without caches and editors' scratch files."""
    for file in sorted(path.rglob("*")) if path.is_dir() else [path]:
        parts = file.relative_to(path).parts
        hidden = any(part.startswith((".", "#", "__pycache__")) for part in parts)
        if file.is_file() and not hidden and not file.name.endswith("~"):
            yield file


def copy_file(source: Path, target: Path) -> None:
    """Copy atomically. A target that has those bytes already is left alone."""
    if not (target.is_file() and target.read_bytes() == source.read_bytes()):
        with atomic(target) as scratch:
            shutil.copyfile(source, scratch)


def link_folder(source: Path, target: Path) -> None:
    """Copy a folder atomically by hard links, which take no space, where the disk allows them.

    Its files become read-only, since writing into one would change the other too.
    """

    def link(file: str, copy: str) -> None:
        with suppress(PermissionError):  # a colleague's file
            Path(file).chmod(Path(file).stat().st_mode & ~0o222)
        try:
            os.link(file, copy)
        except OSError:  # as on exFAT, and between folders on older BeeGFS
            shutil.copy2(file, copy)

    with atomic(target) as scratch:
        shutil.copytree(source, scratch, copy_function=link)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=2, allow_nan=False) + "\n")


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise DamagedError(f"{path} is not JSON ({error}); restore or delete it") from None


def read_record(path: Path, newest_format: int) -> dict[str, Any]:
    """A JSON object that names its format's version, unless a later release wrote it."""
    record = read_json(path)
    if not isinstance(record, dict):
        raise DamagedError(f"{path} is not a JSON object; restore or delete it")
    if record.get("format", 0) > newest_format:
        raise TabencError(f"{path} has format {record['format']}; upgrade tabenc to read it")
    return record


def sha256(path: Path) -> str:
    with path.open("rb") as handle:
        return hashlib.file_digest(handle, "sha256").hexdigest()


def sha256_of(value: Any) -> str:
    """The checksum of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def digest(value: Any) -> str:
    return sha256_of(value)[:16]
