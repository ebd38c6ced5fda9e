"""Run the checks in another process, so that a crash or a hang fails one check alone."""

import gc
import logging
import multiprocessing
import os
import tempfile
import time
import traceback
from collections.abc import Sequence
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path

import torch

from tabenc import __version__
from tabenc.attention.choose import triton_by_default
from tabenc.config.execution import Execution
from tabenc.core import cards
from tabenc.core.errors import TabencError
from tabenc.core.files import write_json
from tabenc.models.device import CUBLAS_SETTING
from tabenc.selftest.checks import CHECKS, Check
from tabenc.selftest.gradients import forget_models
from tabenc.selftest.subject import Facts, SkippedError, Subject

FORMAT = 1
PASSED, FAILED, SKIPPED = "passed", "failed", "skipped"
GPU_SECONDS, CHECK_SECONDS = 450, 300  # for all checks on a GPU, and for any one check
OUT_OF_TIME = "the self-test's eight minutes were used up"
logger = logging.getLogger(__name__)


def selftest(
    device: str, out: Path, short: bool = False, checks: Sequence[Check] = CHECKS
) -> Facts:
    """Run the checks, and return the record that `out` holds. It is written after each one."""
    record: Facts = {"format": FORMAT, "tabenc": __version__, "short": short, "finished": False}
    record |= {"device": None, "card": None, "fast_paths": {}, "checks": []}
    write_json(out, record)
    began = time.monotonic()
    with tempfile.TemporaryDirectory(prefix="tabenc-selftest-") as scratch, Worker() as worker:
        subject = Subject(device, out.resolve().parent, Path(scratch), short)
        for check in (one for one in checks if one.short or not short):
            now, on_gpu = time.monotonic(), record["device"] == "cuda"
            left = began + GPU_SECONDS - now if on_gpu else float("inf")
            if record["checks"] and not record["device"]:
                found = {"status": SKIPPED, "reason": "the device cannot be used"}
            elif check.gpu_only and not on_gpu:
                found = {"status": SKIPPED, "reason": "it needs a GPU"}
            else:
                found = worker.run(check, subject, left)
            seconds = round(time.monotonic() - now, 1)
            record["checks"].append({"name": check.name, **found, "seconds": seconds})
            record |= {key: found[key] for key in ("device", "card") if key in found}
            logger.info("%-8s%s", found["status"], describe(record["checks"][-1]))
            if record["card"]:
                _remember(record, checks)
            write_json(out, record)
    record["finished"] = True
    write_json(out, record)
    return record


def describe(result: Facts) -> str:
    return ": ".join(filter(None, [result["name"], result.get("reason")]))


def obstacles(record: Facts, execution: Execution) -> list[Facts]:
    """The checks that matter to a study with these settings, and that failed or never ended."""
    asked = {
        "graphs": execution.cuda_graphs is True,
        "compiler": execution.compile is True,
        "sparse": execution.attention == "sparse",
    }
    needed = {
        one.name
        for one in CHECKS
        if (asked.get(one.fast_path) if one.fast_path else not one.optional)
    }
    own = (one for one in record["checks"] if one["name"] in needed)
    return [one for one in own if one["status"] == FAILED or one.get("reason") == OUT_OF_TIME]


def _remember(record: Facts, checks: Sequence[Check]) -> None:
    """Tell later jobs, and later checks, which fast paths this card may use, and its pace."""
    results = {result["name"]: result for result in record["checks"]}
    for path in {check.fast_path for check in checks if check.fast_path}:
        own = [results.get(check.name, {}) for check in checks if check.fast_path == path]
        judged = [one for one in own if one and one.get("reason") != OUT_OF_TIME]
        good = all(one["status"] == PASSED and one.get("faster", True) for one in judged)
        if not good or len(judged) == len(own):
            record["fast_paths"][path] = good
    pace = results.get("pace", {}).get("pace")
    try:
        cards.remember(record["card"], record["fast_paths"], pace, time.time())
    except OSError as error:
        logger.warning("no job will know what has passed, since it cannot be kept: %s", error)


class Worker:
    """A process that runs checks. After a failure the next check gets a new one."""

    def __init__(self) -> None:
        self.process: multiprocessing.process.BaseProcess | None = None

    def __enter__(self) -> "Worker":
        return self

    def __exit__(self, *_: object) -> None:
        if self.process:
            self.pipe.close()  # a healthy worker then cleans up and exits
            self.process.join(5)
            self.process.kill()
            self.process.join()
            self.process = None

    def run(self, check: Check, subject: Subject, seconds_left: float) -> Facts:
        """The check's status, with its facts or its reason."""
        if seconds_left <= 0:
            return {"status": SKIPPED, "reason": OUT_OF_TIME}
        if not self.process:
            context = multiprocessing.get_context("spawn")  # CUDA cannot be used after a fork
            self.pipe, theirs = context.Pipe()
            self.process = context.Process(target=_serve, args=(theirs,))
            self.process.start()
            theirs.close()
        self.pipe.send((check, subject))
        try:
            if self.pipe.poll(min(seconds_left, CHECK_SECONDS)):
                found = self.pipe.recv()
            elif seconds_left < CHECK_SECONDS:
                found = {"status": SKIPPED, "reason": OUT_OF_TIME}
            else:
                found = {"status": FAILED, "reason": f"it took over {CHECK_SECONDS} seconds"}
        except (EOFError, ConnectionError):
            self.process.join(5)
            found = {"status": FAILED, "reason": f"its process died ({self.process.exitcode})"}
        if found["status"] == FAILED or found.get("reason") == OUT_OF_TIME:
            self.__exit__()
        return found


def _serve(pipe: Connection) -> None:
    # This must be set before CUDA is first used, though only a later check needs it.
    os.environ.setdefault(*CUBLAS_SETTING)
    threads = min(torch.get_num_threads(), Execution().threads)
    with suppress(EOFError, KeyboardInterrupt):  # the self-test was stopped
        while True:
            check, subject = pipe.recv()
            if not check.name.startswith("gradients"):
                forget_models()
            triton_by_default.cache_clear()  # the last check may have changed it
            gc.collect()
            torch.cuda.empty_cache()
            torch.set_num_threads(threads)
            pipe.send(outcome(check, subject))


def outcome(check: Check, subject: Subject) -> Facts:
    """The check's status, with its facts or its reason, from running it in this process."""
    try:
        return {"status": PASSED, **check.run(subject)}
    except SkippedError as error:
        return {"status": SKIPPED, "reason": str(error)}
    except (TabencError, OSError) as error:
        return {"status": FAILED, "reason": str(error)}
    except Exception as error:
        reason = f"{type(error).__name__}: {error}".partition("\n")[0]
        return {"status": FAILED, "reason": reason, "where": traceback.format_exc()}
