"""The files of a public data set, from its archive or folder. Nothing is extracted to disk."""

import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from tabenc.core.errors import TabencError

MAX_BYTES = 2**30  # the most bytes that may be unpacked to read one release
_DAMAGE = (tarfile.TarError, zipfile.BadZipFile, EOFError, zlib.error, lzma.LZMAError, OSError)


def is_archive(path: Path) -> bool:
    return zipfile.is_zipfile(path) or tarfile.is_tarfile(path)


class Release:
    """The files whose path ends in `pattern`, named from the folder that holds `anchor`."""

    def __init__(self, path: Path, pattern: str, anchor: str) -> None:
        if not path.exists():
            raise TabencError(f"{path}: no such archive or folder; check the path")
        self.path = path
        try:
            found = _read(path, re.compile(rf"(?:^|/)(?:{pattern})$"))
        except _DAMAGE as error:
            raise TabencError(f"{path}: cannot be read ({error}); download it again") from None
        roots = [name.removesuffix(anchor) for name in found if f"/{name}".endswith(f"/{anchor}")]
        if len(roots) != 1:
            count = f"{len(roots)} files named" if roots else "no"
            raise TabencError(f"{path} holds {count} {anchor}; give one release of this data set")
        self.root = roots[0]
        self.files = {
            name.removeprefix(self.root): content
            for name, content in found.items()
            if name.startswith(self.root)
        }

    def lines(self, name: str) -> Iterator[tuple[str, str]]:
        """The place and text of each line that is not empty."""
        if name not in self.files:
            raise TabencError(f"{self.path} holds no {self.root}{name}; give the whole release")
        place = f"{self.path}: {self.root}{name}"
        try:
            text = self.files[name].decode("utf-8-sig")
        except UnicodeDecodeError:
            raise TabencError(f"{place}: not UTF-8 text; give the release as published") from None
        # Not splitlines(), which also splits at characters that cells contain.
        for number, line in enumerate(text.replace("\r\n", "\n").split("\n"), 1):
            if line:
                yield f"{place}, line {number}", line


def _read(path: Path, wanted: re.Pattern[str]) -> dict[str, bytes]:
    found, total = {}, 0
    for name, size, read in _members(path, wanted):
        total += size
        if total > MAX_BYTES:
            raise TabencError(f"{path}: unpacks to over 1 GiB; give the release as published")
        if read:
            found[name] = read()
    return found


def _members(
    path: Path, wanted: re.Pattern[str]
) -> Iterator[tuple[str, int, Callable[[], bytes] | None]]:
    """The name and size of each file that must be unpacked, and a reader for each wanted one."""
    if path.is_dir():
        for file in path.rglob("*"):
            if file.is_file() and wanted.search(name := file.relative_to(path).as_posix()):
                yield name, file.stat().st_size, file.read_bytes
    elif zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            for info in archive.infolist():
                if wanted.search(info.filename):
                    yield info.filename, info.file_size, partial(archive.read, info)
    elif tarfile.is_tarfile(path):
        with tarfile.open(path) as tar:
            for member in tar:  # a compressed archive can skip a file only by unpacking it
                handle = member.isfile() and wanted.search(member.name) and tar.extractfile(member)
                yield member.name, member.size, handle.read if handle else None
    else:
        raise TabencError(f"{path}: not a whole zip or tar archive; download it again")
