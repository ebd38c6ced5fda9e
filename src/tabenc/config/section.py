"""The base of every config section, and the wording of its errors."""

from difflib import get_close_matches
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from tabenc.core.errors import TabencError

NAME = r"[A-Za-z0-9_][A-Za-z0-9_.-]*"
Name = Annotated[str, Field(pattern=f"^{NAME}$")]


def one_or_more(kind: Any) -> BeforeValidator:
    """The type of a list that may also be written as its only item."""
    return BeforeValidator(
        lambda given: [given] if isinstance(given, str | kind) else given,
        json_schema_input_type=kind | list[kind],
    )


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        for key in given if isinstance(given, dict) else ():
            if key not in cls.model_fields:
                close = get_close_matches(str(key).lower(), cls.model_fields, n=1)
                keys = ", ".join(cls.model_fields)
                hint = f"did you mean {close[0]!r}?" if close else f"the keys are {keys}"
                raise ValueError(f"unknown key {key!r}; {hint}")
        return given

    @classmethod
    def check(cls, given: Any, origin: object) -> Self:
        """Validate `given`, naming `origin` and the key of each mistake."""
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            lines = [f"{origin}: {_explain(mistake)}" for mistake in error.errors()]
            raise TabencError("\n".join(lines)) from None


def _explain(mistake: Any) -> str:
    # A union's branch is tagged <like this>, and is no part of the user's key.
    key = ".".join(str(part) for part in mistake["loc"] if not str(part).startswith("<"))
    message = mistake["msg"].removeprefix("Value error, ")
    if mistake["type"] != "value_error" and isinstance(mistake["input"], str | int | float):
        message += f" (found {mistake['input']!r})"
    return f"{key}: {message}" if key else message
