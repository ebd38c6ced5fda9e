"""A model behind a chat API like OpenAI's."""

import json
import re
from contextlib import suppress
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import Field, JsonValue, NonNegativeInt, PositiveFloat, field_validator

from tabenc.config.section import Section

# These say how requests are sent, and change no reply.
OF_SENDING = {"key_from", "concurrency", "retries", "timeout_seconds"}
_TABENCS_OWN = ("model", "messages", "stream", "n")


class Server(Section):
    url: str = Field(description="It ends in /v1.")
    name: str = Field(min_length=1, description="The model's name at that server.")
    version: str | int | None = Field(
        None, description="Any label. Change it when the model behind that name changes."
    )
    key_from: str | None = Field(None, description="The environment variable that holds the key.")
    concurrency: Annotated[int, Field(ge=1, le=256)] = Field(
        8, description="The most requests at one time."
    )
    retries: NonNegativeInt = Field(10, description="Of each request, with ever longer pauses.")
    timeout_seconds: PositiveFloat = 600
    options: dict[str, JsonValue] = Field(
        {}, description="Further fields of each request. null removes one."
    )

    # No message repeats the value, which may be a key that was pasted in the wrong place.
    @field_validator("url")
    @classmethod
    def _is_an_address_alone(cls, url: str) -> str:
        parts = urlsplit(url := url.strip().rstrip("/"))
        if "@" in parts.netloc or parts.query or parts.fragment:
            raise ValueError("the url is stored, so it may hold no password or query; use key_from")
        if parts.scheme not in ("http", "https") or not parts.hostname or not url.endswith("/v1"):
            raise ValueError("write an address that ends in /v1, as in http://localhost:8000/v1")
        return url

    @field_validator("key_from")
    @classmethod
    def _names_a_variable(cls, name: str | None) -> str | None:
        if name is not None and not re.fullmatch("[A-Z_][A-Z0-9_]*", name):
            raise ValueError(
                "give the name of an environment variable in capitals, such as OPENAI_API_KEY, "
                "and never the key itself"
            )
        return name

    @field_validator("options")
    @classmethod
    def _leave_the_question_alone(cls, options: dict[str, JsonValue]) -> dict[str, JsonValue]:
        if taken := [key for key in options if key in _TABENCS_OWN]:
            raise ValueError(f"tabenc sets {taken[0]} itself; remove it")
        return {key: _as_meant(value) for key, value in options.items()}

    @property
    def identity(self) -> list[str | None]:
        """All that says which model answers."""
        return [self.url, self.name, None if self.version is None else str(self.version)]


def _as_meant(value: JsonValue) -> JsonValue:
    """The value, with the numbers, flags and nulls that Snakemake's --config leaves as text."""
    if isinstance(value, dict):
        return {key: _as_meant(one) for key, one in value.items()}
    with suppress(ValueError):
        if isinstance(value, str) and not isinstance(meant := json.loads(value), str):
            return meant
    return value
