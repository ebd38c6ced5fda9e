"""The metrics, and the pairing of examples with their predictions."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from functools import lru_cache
from typing import TypeVar

from tabenc.core.errors import TabencError
from tabenc.core.table import Example
from tabenc.scoring.wtq import normalise, wtq

Metric = Callable[[Example, list[str]], bool | float]  # right or wrong, or a share from 0 to 1
Value = str | tuple[Decimal, str]  # a text, or a number and its unit
P = TypeVar("P")

# Narrower than float(), which also takes nan, inf, 1_000 and other scripts' digits.
_NUMBER = r"(?:(?:[1-9][0-9]{0,2}(?:,[0-9]{3})+|[0-9]+)(?:\.[0-9]*)?|\.[0-9]+)(?:e[+-]?[0-9]{1,3})?"
_SIGN = "[-+‐‑‒–]"  # in front of a number, a dash is a minus sign
_UNIT = "[$¢-¥\u20a0-\u20c0%‰]"  # a currency's sign, or a percentage's
_AMOUNT = re.compile(rf"({_SIGN}?)(?:({_UNIT}) ?({_SIGN}?))?({_NUMBER})(?: ?({_UNIT}))?")
_SPACE = re.compile(r"[\xa0\u2000-\u200a\u202f\u205f\u3000]")  # no-break, thin, wide
_MINUS = re.compile("[−﹣－]")


@lru_cache(maxsize=2**16)
def value_of(answer: str) -> Value:
    """The answer's text in one spelling, or its number with the unit that it has."""
    # Not NFKC, which would also make 10² equal 102.
    text = unicodedata.normalize("NFC", _MINUS.sub("-", _SPACE.sub(" ", answer)).strip().lower())
    if not (amount := _AMOUNT.fullmatch(text)):
        return text
    sign, before, inner_sign, digits, after = amount.groups("")
    if (sign and inner_sign) or (before and after):
        return text
    # Decimal is exact, where a float would merge two long numbers.
    minus = "" if sign + inner_sign in ("", "+") else "-"
    return Decimal(minus + digits.replace(",", "")), before + after


@lru_cache(maxsize=2**16)
def loose_value_of(answer: str) -> Value:
    """Like `value_of`, and without the accents, notes and quotes that `wtq` ignores."""
    return value_of(normalise(answer))


def multiset(example: Example, prediction: list[str]) -> bool:
    """Equal values in any order, ignoring case, Unicode form and outer spaces; numbers by value."""
    answers = example.answers
    if len(prediction) != len(answers):
        return False
    return prediction == answers or Counter(map(value_of, prediction)) == Counter(
        map(value_of, answers)
    )


def as_set(example: Example, prediction: list[str]) -> bool:
    """Like `multiset`, but ignoring repeated values."""
    answers = example.answers
    return prediction == answers or set(map(value_of, prediction)) == set(map(value_of, answers))


def f1(example: Example, prediction: list[str]) -> float:
    """The harmonic mean of precision and recall over the values, compared as by `multiset`."""
    right, given = (Counter(map(value_of, values)) for values in (example.answers, prediction))
    return 2 * (right & given).total() / (right + given).total() if right or given else 1.0


METRICS: dict[str, Metric] = {"multiset": multiset, "set": as_set, "wtq": wtq, "f1": f1}


def pair(
    examples: Sequence[Example], predictions: Mapping[str, P], origin: object = "predictions"
) -> list[tuple[Example, P]]:
    """Each example with its prediction. Raises unless the two match one to one."""
    ids = Counter(example.id for example in examples)
    faults = {
        "repeated among the examples": [name for name, count in ids.items() if count > 1],
        "without a prediction": [name for name in ids if name not in predictions],
        "not among the examples": [name for name in predictions if name not in ids],
    }
    found = [
        f"{len(names):,} {'id is' if len(names) == 1 else 'ids are'} {fault} (first {names[0]!r})"
        for fault, names in faults.items()
        if names
    ]
    if found:
        raise TabencError(
            f"{origin}: {', and '.join(found)}; give exactly one prediction for each example"
        )
    return [(example, predictions[example.id]) for example in examples]
