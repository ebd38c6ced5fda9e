"""Reading the JSON records of runs and steps, of this format and of earlier ones."""

from functools import cache
from pathlib import Path
from typing import Any

from tabenc.core.files import DamagedError, read_json, read_record

FORMAT = 2
Record = dict[str, Any]


def read(path: Path) -> Record:
    """The record in today's format, or an empty one if there is no such file."""
    try:
        record = read_record(path, FORMAT)
    except (FileNotFoundError, NotADirectoryError):
        return {}
    return _from_format_1(record) if record.get("format") == 1 else record


def read_if_whole(path: Path) -> Record:
    """As `read`, for a record that can be made again: a damaged one is as good as none."""
    try:
        return read(path)
    except DamagedError:
        return {}


def _from_format_1(record: Record) -> Record:
    """Format 1 listed every file in a stage's folders. A basis now lists only a user's edits."""
    entries = [record, *record.get("test_sets", {}).values()]
    bases = [entry["basis"] for entry in entries if "basis" in entry]
    released = _files_of_format_1()
    for holder in [*bases, *record.get("accepted", ())]:
        # A file that the release did not have was a stray, unless an edited file imports it.
        holder["code"] = {
            name: fingerprint
            for name, fingerprint in sorted(holder["code"].items() - released.items())
            if name in released or name.startswith(("mask ", "template "))
        }
    if record.get("hardware", {}).get("device") == "cpu":
        record["precision"] = "fp32"
    return record | {"format": FORMAT}


@cache
def _files_of_format_1() -> dict[str, str]:
    """The fingerprints of the release that wrote format 1. Its stages had version 1."""
    return read_json(Path(__file__).with_name("format1.json"))
