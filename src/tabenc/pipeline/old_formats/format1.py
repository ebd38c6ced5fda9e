"""Records of format 1, read as records of format 2."""

from functools import cache
from pathlib import Path
from typing import Any

from tabenc.core.files import read_json


def as_format_2(record: dict[str, Any]) -> dict[str, Any]:
    """Format 1 listed every file in a stage's folders, where format 2 lists only a user's edits."""
    entries = [record, *record.get("test_sets", {}).values()]
    bases = [entry["basis"] for entry in entries if "basis" in entry]
    released = _released_files()
    for holder in [*bases, *record.get("accepted", ())]:
        # A file that the release did not have was a stray, unless an edited file imports it.
        holder["code"] = {
            name: fingerprint
            for name, fingerprint in sorted(holder["code"].items() - released.items())
            if name in released or name.startswith(("mask ", "template "))
        }
    if record.get("hardware", {}).get("device") == "cpu":
        record["precision"] = "fp32"
    return record | {"format": 2}


@cache
def _released_files() -> dict[str, str]:
    """The fingerprints of the release that wrote format 1. Its stages had version 1."""
    return read_json(Path(__file__).with_name("format1.json"))
