"""The one exception that stands for a user's mistake."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager


class TabencError(Exception):
    """Bad input or a bad setting. The message names the file, line or key, and the remedy."""


@contextmanager
def exit_on_error() -> Iterator[None]:
    """End the program with a message, and no traceback, on a mistake or a file system error."""
    try:
        yield
    except (TabencError, OSError) as error:
        sys.exit(f"error: {error}")
