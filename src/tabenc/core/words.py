"""Lists as a sentence has them."""

from collections.abc import Sequence


def listed(items: Sequence[str]) -> str:
    """As in `a, b and c`."""
    *first, last = items
    return f"{', '.join(first)} and {last}" if first else last
