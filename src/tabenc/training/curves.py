"""A run's learning curves as they grow: in metrics.jsonl, and for TensorBoard."""

import json
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter

from tabenc.config.folder import EVENTS, METRICS
from tabenc.core.files import remove, write_text

Line = dict[str, float]


class Curves:
    def __init__(self, folder: Path, lines: list[Line]) -> None:
        """Start from `lines`, forgetting the steps that an interruption has undone."""
        self.metrics, self.events = folder / METRICS, _new_events(folder)
        write_text(self.metrics, "")
        self.add(*lines)

    def add(self, *lines: Line) -> None:
        with self.metrics.open("a") as metrics:
            metrics.writelines(json.dumps(line) + "\n" for line in lines)
        _add_events(self.events, lines)


def write_events(folder: Path) -> None:
    """Write TensorBoard's file again, from the folder's metrics.jsonl if that is whole."""
    with suppress(ValueError):
        lines = list(map(json.loads, (folder / METRICS).read_text().splitlines()))
        _add_events(_new_events(folder), lines)


def _new_events(folder: Path) -> Path:
    """A name that TensorBoard has not read yet. The folder's earlier events are deleted."""
    for old in folder.glob(f"{EVENTS}.*"):
        remove(old)
    return folder / f"{EVENTS}.{time.time_ns()}"


def _add_events(path: Path, lines: Iterable[Line]) -> None:
    with path.open("ab") as events:
        for line in lines:
            values = [
                Summary.Value(tag=tag, simple_value=value)
                for tag, value in line.items()
                if tag not in ("step", "seconds")
            ]
            event = Event(wall_time=time.time(), step=line["step"], summary={"value": values})
            RecordWriter(events).write(event.SerializeToString())
