"""The settings of a prompt, and the slots in its text."""

import re
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from tabenc.config.section import Section

# A name in braces is a slot. In double braces it is text, with one pair of them.
SLOT = re.compile(r"\{(?P<text>\{\w[\w -]*\})\}|\{(?P<name>\w[\w -]*)\}")
OWN_SLOTS = ("question", "table")


class Prompt(Section):
    """The text that a language model reads."""

    text: str | None = Field(
        None, description="Any text, with {question} and {table} once each, and any {column}."
    )
    chat: bool | None = Field(
        False,
        description="Give the text as the user's turn of the chat template. null, the default "
        "with no steps: if there is one.",
    )
    shots: Annotated[int, Field(ge=0, le=100)] = Field(
        0, description="So many solved examples of data.train come first."
    )
    reasoning: bool = Field(False, description="Ask an untrained model to reason first.")

    @property
    def slots(self) -> list[str]:
        return [found["name"] for found in SLOT.finditer(self.text or "") if found["name"]]

    @property
    def columns(self) -> tuple[str, ...]:
        """The further columns of the examples that the text names."""
        return tuple(dict.fromkeys(name for name in self.slots if name not in OWN_SLOTS))

    @model_validator(mode="after")
    def _has_its_slots(self) -> Self:
        if self.text is None:
            return self
        if any(self.slots.count(name) != 1 for name in OWN_SLOTS):
            raise ValueError("text must hold {question} once and {table} once")
        if self.text.endswith("{table}") and not self.chat:
            raise ValueError("text must go on after {table} with a cue, such as Answer:")
        return self


PromptOrText = Annotated[
    Prompt,
    BeforeValidator(
        lambda given: {"text": given} if isinstance(given, str) else given,
        json_schema_input_type=str | Prompt,
    ),
]
