"""Reading the JSON records of runs and steps."""

from pathlib import Path
from typing import Any

from tabenc.core.files import DamagedError, read_record
from tabenc.pipeline.old_formats import format1

FORMAT = 3
Record = dict[str, Any]


def read(path: Path) -> Record:
    """The record, or an empty one if there is no such file."""
    try:
        record = read_record(path, FORMAT)
    except (FileNotFoundError, NotADirectoryError):
        return {}
    return format1.as_format_2(record) if record.get("format") == 1 else record


def read_if_whole(path: Path) -> Record:
    """As `read`, for a record that can be made again: a damaged one is as good as none."""
    try:
        return read(path)
    except DamagedError:
        return {}


def is_finished(record: Record) -> bool:
    """Whether a run's record is of training that has ended, though it may have diverged."""
    return "status" in record
