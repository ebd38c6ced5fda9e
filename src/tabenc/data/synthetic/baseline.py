"""The solver that knows every training template but ignores LIMIT after WHERE."""

import re
from collections.abc import Callable, Iterable, Sequence

from tabenc.core.table import Example, Table
from tabenc.data.synthetic.sql import is_query, run_untrusted


def _without_limit(query: str) -> str:
    last = re.search(r"\blimit\s+\d+[\s;]*$", query, re.IGNORECASE)
    return query[: last.start()] if last and re.search(r"(?i)\bwhere\b", query) else query


def limits_after_where(examples: Iterable[Example]) -> bool:
    """Whether any question is a query with a LIMIT after a WHERE."""
    return any(is_query(e.question) and _without_limit(e.question) != e.question for e in examples)


def answers_ignoring_limit(table: Table, question: str) -> list[str] | None:
    """That solver's answer to any query, or None if the question is no SELECT on `w`."""
    return run_untrusted(table, _without_limit(question))


def limit_baseline(
    examples: Sequence[Example], metric: Callable[[Example, list[str]], float]
) -> float | None:
    """That solver's accuracy in percent, if all questions are SQL and some have such a LIMIT."""
    if not limits_after_where(examples):
        return None
    correct = 0.0
    for example in examples:
        answers = answers_ignoring_limit(example.table, example.question)
        if answers is None:
            return None
        correct += metric(example, answers)
    return 100 * correct / len(examples)
