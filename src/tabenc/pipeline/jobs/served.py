"""The work of a served model's two jobs. Neither needs a GPU, nor imports torch."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import Timeout

from tabenc.config.experiment import RunId
from tabenc.config.folder import METRICS
from tabenc.core.files import remove, sha256_of, write_json
from tabenc.core.hub import CONFIG
from tabenc.core.table import Example
from tabenc.data import jsonl
from tabenc.inference.requests import Answer, Replies
from tabenc.pipeline.served import requests_of, unanswered
from tabenc.pipeline.state import State
from tabenc.pipeline.storage.lock import lease
from tabenc.pipeline.storage.predictions import TestSet
from tabenc.pipeline.storage.records import FORMAT, Record
from tabenc.pipeline.storage.runs import MODEL
from tabenc.tokens.free_text import Reply, read_reply
from tabenc.training.watch import Watch

logger = logging.getLogger(__name__)


def describe(state: State, run: RunId, out: Path) -> Record:
    """Write what the model will be asked into `out`, and return its part of the run's record."""
    requests = requests_of(state, run)
    settings = requests.settings.model_dump(mode="json")
    model = {"model_type": "tabenc", "format": FORMAT, "encoding": run.encoding}
    write_json(out / MODEL / CONFIG, model | {"settings": settings, "shots": requests.shots})
    (out / METRICS).write_text("")
    return {
        "status": "finished",
        "stopped": "steps",
        "decoder_only": True,
        "model": settings,
        "weights_sha256": sha256_of(requests.server.identity),
    }


def ask(state: State, run: RunId, test_sets: list[TestSet], watch: Watch) -> None:
    """Ask what has no reply yet, and keep the predictions on those test sets."""
    from tabenc.inference.server import ask_all

    plan, predictions, began = state.plan, state.predictions(run), time.monotonic()
    for test_set in test_sets:
        plan.step("generate", run.experiment, f"test/{test_set.name}").require_current()
    examples = [state.data.examples(run.experiment, f"test/{one.name}") for one in test_sets]
    requests, progress = requests_of(state, run), predictions.result.checkpoints
    file, total = plan.folder.replies(requests.server.url), sum(map(len, examples))
    with _turn(file.with_suffix(".lease"), watch):
        replies = Replies(file)
        due = unanswered(requests, replies, (one for own in examples for one in own))
        known_at_the_end = len(replies.known) + len(due)

        def report() -> None:
            watch.report(total - known_at_the_end + len(replies.known), total, progress)

        logger.info("%d requests to send to %s", len(due), requests.server.url)
        if due:
            ask_all(requests.server, due, replies.add, report)
    scratch = state.folder(run).work / "predictions"
    for test_set, own in zip(test_sets, examples, strict=True):
        answers = (replies.known[requests.key(requests.of(one))] for one in own)
        jsonl.write(out := scratch / f"{test_set.name}.jsonl", map(_prediction, own, answers))
        entry = test_set.entry(predictions.weights, plan.time, time.monotonic() - began)
        predictions.keep(entry, out)
    remove(scratch)
    remove(progress)


@contextmanager
def _turn(path: Path, watch: Watch) -> Iterator[None]:
    """Wait until no other job asks that server, so that `concurrency` holds for the whole study."""
    lock = lease(path)
    while not lock.is_locked:
        watch.check()
        with suppress(Timeout):
            lock.acquire(timeout=1)
    try:
        yield
    finally:
        lock.release()


def _prediction(example: Example, answer: Answer) -> Record:
    values = read_reply(Reply(answer["text"], answer["cut"], example.question, example.table))
    return {"id": example.id, "prediction": values or [], "unread": values is None, **answer}
