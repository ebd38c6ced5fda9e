"""Send requests to a server that speaks OpenAI's chat API, several at a time."""

import os
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from typing import Any

import openai

from tabenc.config.server import Server
from tabenc.core.errors import TabencError
from tabenc.inference.requests import Answer, Request

NO_KEY = "none"  # or the client would send OPENAI_API_KEY to whichever server is named
# The values of finish_reason that mean a reply. Any other, as content_filter, is a failed request.
FINISHED = ("stop", "eos", "eos_token", "stop_sequence", "end_turn")
CUT = ("length", "model_length", "max_tokens")
REFUSED = (400, 413, 422)  # the statuses with which servers refuse a prompt that is too long


def ask_all(
    server: Server,
    requests: Mapping[str, Request],
    keep: Callable[[str, Answer], None],
    check: Callable[[], None] = lambda: None,
) -> None:
    """Give `keep` each request's key and reply as soon as that arrives. Raises if one fails.

    `check` is called twice a second, and may raise to stop the work. Either way, the requests that
    are on their way are awaited and kept.
    """
    key, stopped = _key(server), threading.Event()
    client = openai.OpenAI(
        base_url=server.url, api_key=key, max_retries=server.retries, timeout=server.timeout_seconds
    )

    def ask(name: str) -> None:
        try:
            if not stopped.is_set():
                keep(name, _reply(client, server, requests[name]))
        except BaseException:
            stopped.set()
            raise

    with client, ThreadPoolExecutor(server.concurrency) as pool:
        waiting = {pool.submit(ask, name) for name in requests}
        try:
            while waiting:
                check()
                done, waiting = wait(waiting, 0.5, FIRST_EXCEPTION)
                for future in done:
                    future.result()
        finally:
            stopped.set()


def _key(server: Server) -> str:
    if not server.key_from:
        return NO_KEY
    key = os.environ.get(server.key_from, "").strip()
    if not (key and key.isascii() and key.isprintable()):
        raise TabencError(
            f"the environment variable {server.key_from}, which model.server.key_from names, "
            "holds no key; export it before you start the study"
        )
    return key


def _reply(client: openai.OpenAI, server: Server, request: Request) -> Answer:
    options = {key: value for key, value in request.items() if key not in ("model", "messages")}
    try:
        response: Any = client.chat.completions.create(
            model=request["model"], messages=request["messages"], extra_body=options
        )
    except (openai.OpenAIError, ValueError) as error:  # the latter if the reply is no JSON
        advice = _if_too_long(request) if getattr(error, "status_code", None) in REFUSED else ""
        raise _failure(client, server, f"{error} {error.__cause__ or ''}", advice) from None
    choice = next(iter(getattr(response, "choices", None) or ()), None)
    message, ending = getattr(choice, "message", None), getattr(choice, "finish_reason", None)
    # Some servers name no ending.
    finished = ending in FINISHED + CUT or (ending is None and getattr(message, "content", None))
    if not message or not finished or not isinstance(message.content, str | None):
        cause = f"its reply is no finished chat completion (finish_reason {ending}): {response}"
        raise _failure(client, server, cause)
    reply = {
        "text": _whole_characters(message.content or ""),
        "cut": ending in CUT,
        "input_tokens": getattr(response.usage, "prompt_tokens", None),
        "output_tokens": getattr(response.usage, "completion_tokens", None),
    }
    # Some servers take a model's reasoning out of its text.
    reasoning = getattr(message, "reasoning_content", None) or getattr(message, "reasoning", None)
    return reply | ({"reasoning": _whole_characters(str(reasoning))} if reasoning else {})


def _if_too_long(request: Request) -> str:
    length = sum(len(message["content"]) for message in request["messages"])
    return (
        f"Its prompt has {length:,} characters. If the model cannot read so many, give the test "
        "set `max_cells`, which leaves large tables out for every format alike.\n"
    )


def _whole_characters(text: str) -> str:
    """A reply that was cut may end in half of a surrogate pair, which no file can hold."""
    return text.encode(errors="replace").decode()


def _failure(client: openai.OpenAI, server: Server, cause: str, advice: str = "") -> TabencError:
    if server.key_from:  # a server may repeat the key that it refuses
        cause = cause.replace(client.api_key, "[the key]")
    return TabencError(
        f"a request to {server.name} at {server.url} failed: {cause.strip():.500}\n{advice}"
        "The replies so far are kept, and the same command goes on from there"
    )
