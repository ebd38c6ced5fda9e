"""A prompt as text, before any tokenizer or chat template."""

import re
from collections.abc import Collection, Sequence

from tabenc.config.prompt import SLOT, Prompt
from tabenc.config.run import Model
from tabenc.core.errors import TabencError
from tabenc.core.table import Example, metadata_value
from tabenc.encoding.layouts import LAYOUTS
from tabenc.tokens.answers import to_text

PLAIN = "Question: {question}\nTable:\n{table}\nAnswer:"
IN_CHAT = (
    "Answer the question from the table. Give only the answer, with | between several values.\n"
    "Question: {question}\nTable:\n{table}"
)
# For models that follow instructions, and are not trained here. One that has just read a table
# tends to go on with it, so these end with the task.
INSTRUCTED = (
    "Table:\n{table}\nAnswer the question from the table. Give only the answer, with | between "
    "several values.\nQuestion: {question}\nAnswer:"
)
REASONED = (
    "Table:\n{table}\nAnswer the question from the table. Think step by step. Then write a last "
    'line that begins with "Answer:", with | between several values.\nQuestion: {question}\n'
)
Shot = tuple[str, str]  # a solved example: its prompt, and the right reply


def text_of(prompt: Prompt) -> str:
    return prompt.text or (IN_CHAT if prompt.chat else PLAIN)


def for_zero_shot(prompt: Prompt, chat: bool, follows_instructions: bool) -> Prompt:
    """The prompt of a model that is not trained, with its text and `chat` settled."""
    default = REASONED if prompt.reasoning else INSTRUCTED if follows_instructions else PLAIN
    return prompt.model_copy(update={"text": prompt.text or default, "chat": chat})


def around_table(settings: Model, example: Example, columns: Collection[str]) -> tuple[str, str]:
    """The prompt before the table and after it, with its question and those columns filled in."""

    def filled(slot: re.Match[str]) -> str:
        if slot["name"] != "question" and slot["name"] not in columns:
            return slot["text"] or slot[0]
        value = example.question if slot["name"] == "question" else _column(example, slot["name"])
        return value.strip().lower() if settings.lowercase else value.strip()

    text = text_of(settings.prompt)
    table = next(slot for slot in SLOT.finditer(text) if slot["name"] == "table")
    return SLOT.sub(filled, text[: table.start()]), SLOT.sub(filled, text[table.end() :])


def whole_text(settings: Model, layout: str, example: Example) -> str:
    """The prompt for one example, with its table written as that level of T."""
    before, after = around_table(settings, example, settings.prompt.columns)
    spans = LAYOUTS[layout].as_text(example.table, settings.lowercase)
    return before + "".join(span[0] for span in spans) + after


def solved(settings: Model, layout: str, examples: Sequence[Example]) -> tuple[Shot, ...]:
    """The shots that these examples make."""

    def reply(example: Example) -> str:
        text = to_text(example.answers)
        return "Answer: " * settings.prompt.reasoning + (
            text.lower() if settings.lowercase else text
        )

    return tuple((whole_text(settings, layout, one), reply(one)) for one in examples)


def start_of_an_example(prompt: Prompt) -> str:
    """The text with which a model that does not chat would begin an example of its own, if any."""
    text = text_of(prompt)
    opening = SLOT.split(text)[0].strip().partition("\n")[0]
    if not opening:  # then the words that introduce the question, as in `Q: {question}`
        question = next(slot for slot in SLOT.finditer(text) if slot["name"] == "question")
        opening = SLOT.split(text[: question.start()].rpartition("\n")[2])[0].strip()
    return f"\n{opening}" if opening and not prompt.chat else ""


def _column(example: Example, name: str) -> str:
    if (value := metadata_value(example.metadata or {}, name)) is None:
        raise TabencError(
            f"the prompt names {{{name}}}, and example {example.id!r} has no such column; it has "
            f"{', '.join(example.metadata or ()) or 'no further ones'}. For that text itself, "
            f"write {{{{{name}}}}}"
        )
    return value
