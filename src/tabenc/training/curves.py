"""A run's learning curves as they grow: in metrics.jsonl, and for TensorBoard."""

import json
import time
from pathlib import Path

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter

from tabenc.core.files import remove, write_text

METRICS = "metrics.jsonl"
EVENTS = "events.out.tfevents"  # TensorBoard finds its files by this word
Line = dict[str, float]


class Curves:
    def __init__(self, folder: Path, lines: list[Line]) -> None:
        """Start from `lines`, forgetting the steps that an interruption has undone."""
        self.metrics, self.events = folder / METRICS, folder / f"{EVENTS}.{time.time_ns()}"
        write_text(self.metrics, "")
        for old in folder.glob(f"{EVENTS}.*"):
            remove(old)
        self.add(*lines)

    def add(self, *lines: Line) -> None:
        with self.metrics.open("a") as metrics, self.events.open("ab") as events:
            for line in lines:
                metrics.write(json.dumps(line) + "\n")
                values = [
                    Summary.Value(tag=tag, simple_value=value)
                    for tag, value in line.items()
                    if tag not in ("step", "seconds")
                ]
                event = Event(wall_time=time.time(), step=line["step"], summary={"value": values})
                RecordWriter(events).write(event.SerializeToString())
