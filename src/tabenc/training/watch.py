"""How a long job reports its progress, and learns that it must stop."""

import signal
import time
from collections.abc import Callable
from pathlib import Path

from tabenc.core.errors import TabencError
from tabenc.core.files import write_json

PROGRESS = "progress.json"


class Stopped(TabencError):
    """The job was asked to stop. What it has finished is saved."""

    may_requeue = False  # SIGTERM stopped it, and it has saved new work


class Watch:
    def __init__(
        self,
        handover: Path,
        job_is_ending: Callable[[], bool] = lambda: False,
        displaced: Callable[[], bool] = lambda: False,
    ) -> None:
        self.handover = handover  # another job makes this file to ask for the run
        self.job_is_ending = job_is_ending
        self.displaced = displaced  # another job has the run, so this one must write nothing
        self.signal: int | None = None
        self.advanced = False  # this job has done some of the run's work
        self._looked = 0.0
        self._first: tuple[int, float] | None = None

    def on_signal(self, number: int, _: object) -> None:
        self.signal = number  # only a flag, so that a second signal cannot cut a save short

    def check(self) -> None:
        """Raise `Stopped` if the job must stop. Call it wherever that is safe."""
        if self.displaced():
            raise TabencError("this job was suspended, and another has taken its run over")
        if not self.signal and self.job_is_ending():
            self.signal = signal.SIGTERM
        if self.signal or self.handover.exists():
            raise Stopped("stopped; the same command goes on from here")

    def report(self, step: int, steps: int, folder: Path) -> None:
        """Write the progress into `folder`, and `check`. It does so only every few seconds."""
        now = time.monotonic()
        first_step, began = self._first = self._first or (step, now)
        self.advanced = step > first_step
        if not self.signal and now - self._looked < 2:
            return
        self._looked = now
        pace = (now - began) / (step - first_step) if self.advanced else None
        if not self.displaced():
            write_json(folder / PROGRESS, {"step": step, "steps": steps, "seconds_per_step": pace})
        self.check()
