"""What a run of a served model asks, and which of that has been answered."""

import re
from collections.abc import Iterable

from tabenc.config.experiment import RunId
from tabenc.core.table import Example
from tabenc.data.shots import draw_shots
from tabenc.encoding.grid import Encoding
from tabenc.inference.requests import Replies, Request, Requests
from tabenc.pipeline.state import State

# About one token each, to most tokenizers.
_PIECE = re.compile(r"\d|[^\W\d]{1,8}|[^\w\s]{1,3}|\n")


def shots_of(state: State, experiment: str, count: int) -> list[Example]:
    """So many solved examples for a prompt."""
    if not count:
        return []
    stream = state.plan.streams(experiment).get("train")
    return draw_shots(stream or state.data.examples(experiment, "train"), count)


def requests_of(state: State, run: RunId) -> Requests:
    settings = state.plan.study.settings(run).model
    shots = shots_of(state, run.experiment, settings.prompt.shots)
    return Requests(settings, Encoding.parse(run.encoding).T, shots)


def unanswered(
    requests: Requests, replies: Replies, examples: Iterable[Example]
) -> dict[str, Request]:
    """The requests that must be sent for these examples, by their keys."""
    every = {requests.key(request): request for request in map(requests.of, examples)}
    return {key: request for key, request in every.items() if key not in replies.known}


def estimated_tokens(request: Request) -> int:
    """Only the server knows its tokenizer."""
    return sum(len(_PIECE.findall(message["content"])) for message in request["messages"])
