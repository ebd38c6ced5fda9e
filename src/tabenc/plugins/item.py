"""One thing that a user defined, and errors that point at the user's own line."""

import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from tabenc.core.errors import TabencError


@dataclass(frozen=True, eq=False)
class Item:
    kind: str  # the function of tabenc.extend that declared it
    name: str
    functions: tuple[Callable[..., Any], ...]  # its pieces, or the one function
    options: dict[str, bool]
    file: str
    line: int

    @property
    def key(self) -> str:
        return f"{self.kind} {self.name}"

    @property
    def place(self) -> str:
        return f"{self.file}, line {self.line}"

    def call(
        self,
        function: Callable[..., Any],
        *arguments: Any,
        then: Callable[[Any], Any] = lambda result: result,
    ) -> Any:
        """The function's result, passed through `then`. Any error names the user's line."""
        with blame(self.file, self.line_of(function), f"{self.key}: "):
            return then(function(*arguments))

    def mistake(self, message: str, function: object = None) -> TabencError:
        return TabencError(f"{self.file}, line {self.line_of(function)}: {self.key}: {message}")

    def line_of(self, function: object) -> int:
        code = getattr(function, "__code__", None)
        return code.co_firstlineno if code and code.co_filename == self.file else self.line


@contextmanager
def blame(file: str, line: int, subject: str = "") -> Iterator[None]:
    """Report an exception at the innermost line of `file` that it passed, or else at `line`."""
    try:
        yield
    except (Exception, SystemExit) as error:
        for frame, number in traceback.walk_tb(error.__traceback__):
            line = number if frame.f_code.co_filename == file else line
        message = str(error)
        if isinstance(error, SyntaxError) and error.filename == file:
            line, message = error.lineno or line, error.msg
        elif not isinstance(error, TabencError):
            message = f"{type(error).__name__}: {error}".removesuffix(": ")
        raise TabencError(f"{file}, line {line}: {subject}{message}") from None
