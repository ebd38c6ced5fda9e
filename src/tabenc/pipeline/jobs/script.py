"""How a workflow script begins and ends."""

import gc
import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tabenc.core.errors import TabencError
from tabenc.pipeline.plan import Plan
from tabenc.pipeline.slurm.job import requeue
from tabenc.training.watch import Stopped

CONSOLE = 3  # the launcher sends standard error to the log, and keeps Snakemake's open as this
logger = logging.getLogger(__name__)


@contextmanager
def job() -> Iterator[tuple[Plan, list[str]]]:
    """The frozen plan that the command line names, and the arguments after it.

    The log gets every message. The console gets warnings, errors and the progress bar.
    """
    log = logging.StreamHandler(sys.stderr)
    log.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    sys.stderr = open(CONSOLE, "w", buffering=1, closefd=False)  # noqa: SIM115
    console = logging.StreamHandler(sys.stderr)
    console.setLevel(logging.WARNING)
    logging.basicConfig(format="%(message)s", handlers=[log, console])
    logging.getLogger("tabenc").setLevel(logging.INFO)
    logging.captureWarnings(True)
    gc.set_threshold(100_000)  # collecting during torch's import costs a second and frees nothing
    try:
        yield Plan.read(Path(sys.argv[1])), sys.argv[2:]
    except Exception as error:
        logger.error("error: %s", error, exc_info=not isinstance(error, TabencError | OSError))
        if isinstance(error, Stopped) and error.may_requeue:
            requeue()
        sys.exit(1)
    gc.freeze()  # and so does collecting at exit
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # or Triton lists what is not freed, in the log
