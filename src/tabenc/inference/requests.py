"""The requests that a served model is sent, and the file that keeps each reply as it arrives."""

import json
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from tabenc.config.run import Model
from tabenc.core.files import sha256_of
from tabenc.core.table import Example
from tabenc.tokens.prompt_text import for_zero_shot, solved, whole_text

Request = dict[str, Any]  # the body of a chat completion
Answer = dict[str, Any]  # `text`, `cut`, `input_tokens`, `output_tokens` and perhaps `reasoning`


class Requests:
    """Writes the requests of one served model, for one level of T."""

    def __init__(self, settings: Model, layout: str, shots: Sequence[Example]) -> None:
        assert settings.server
        self.server, self.layout = settings.server, layout
        prompt = for_zero_shot(settings.prompt, chat=True, follows_instructions=True)
        self.settings = settings.model_copy(update={"prompt": prompt})
        self.shots = solved(self.settings, layout, shots)

    def of(self, example: Example) -> Request:
        texts = [text for shot in self.shots for text in shot]
        texts.append(whole_text(self.settings, self.layout, example))
        messages = [
            {"role": "assistant" if number % 2 else "user", "content": text}
            for number, text in enumerate(texts)
        ]
        return {"model": self.server.name, "messages": messages, **self.settings.request_options}

    def key(self, request: Request) -> str:
        """The checksum by which a request's reply is found again."""
        return sha256_of([self.server.identity, request])


class Replies:
    """The replies of one server, by the keys of their requests. Any thread may add one."""

    def __init__(self, path: Path) -> None:
        self.path, self._lock = path, threading.Lock()
        self.known: dict[str, Answer] = {}
        for line in path.read_bytes().split(b"\n") if path.exists() else ():
            with suppress(ValueError):  # a kill may have cut the line short
                kept = json.loads(line)
                self.known[kept["request"]] = kept["reply"]

    def add(self, key: str, reply: Answer) -> None:
        line = json.dumps({"request": key, "reply": reply})
        with self._lock, self.path.open("a", encoding="utf-8") as file:
            file.write(f"\n{line}")  # so that it never joins a line that was cut short
            self.known[key] = reply
