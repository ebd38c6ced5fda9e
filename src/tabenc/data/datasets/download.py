"""Fetching a public data set's archive, and checking it."""

import logging
import sys
from pathlib import Path

from tabenc.config.sources import Archive
from tabenc.core.errors import TabencError
from tabenc.core.files import atomic, sha256
from tabenc.data.datasets.release import is_archive

log = logging.getLogger(__name__)

TIMEOUT = 60  # seconds without a byte


def download(archive: Archive, out: Path) -> str:
    """Fetch the archive to `out` and return its SHA-256. A failure leaves `out` as it was."""
    import pooch

    remedy = "check the address, or download the archive elsewhere and give its path"
    log.info(f"downloading {archive.location}")
    with atomic(out) as scratch:
        fetch = pooch.HTTPDownloader(progressbar=sys.stderr.isatty(), timeout=TIMEOUT)
        try:
            fetch(archive.location, str(scratch), None)
        except (OSError, ValueError) as error:  # the errors of requests are among these
            raise TabencError(f"{archive.location}: download failed ({error}); {remedy}") from None
        checksum = _checksum(archive, scratch)
        if not is_archive(scratch):  # such as a proxy's login page, which must not be kept
            raise TabencError(f"{archive.location}: not a zip or tar archive; {remedy}")
    return checksum


def verify(archive: Archive) -> str | None:
    """The SHA-256 of a local archive, which must be the pinned one; None for a folder."""
    path = Path(archive.location)
    if not path.exists():
        raise TabencError(f"{archive.location}: no such archive or folder; check the path")
    if path.is_dir() and archive.sha256:
        raise TabencError(f"{path}: a folder has no checksum; give the archive, or remove sha256")
    return None if path.is_dir() else _checksum(archive, path)


def _checksum(archive: Archive, path: Path) -> str:
    found = sha256(path)
    if archive.sha256 and archive.sha256.lower() != found:
        raise TabencError(
            f"{archive.location}: its sha256 is {found}, not the pinned {archive.sha256}; "
            "get the archive again, or pin the new checksum if you trust it"
        )
    return found
