"""What a test set's answers allow without any question: one answer for all, and a few labels."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence

import numpy as np

from tabenc.core.table import Example
from tabenc.scoring.metrics import Metric, Value, loose_value_of, value_of

MOST_LABELS = 10
LONGEST_FOR_F1 = 100  # the most values in a constant answer that seeks partial credit
NO_VALUE = "(none)"  # the name of an empty answer as a label


def best_constant(examples: Sequence[Example], metric: Metric) -> list[str]:
    """The answer that scores most if it is given to every example.

    It tries the most frequent answers by each built-in metric's idea of equal, and F1's best.
    """
    candidates = [
        *_commonest(examples, _as_multiset, 3),
        *_commonest(examples, lambda answers: frozenset(map(value_of, answers)), 1),
        *_commonest(examples, lambda answers: frozenset(map(loose_value_of, answers)), 1),
        _best_for_f1(examples),
    ]
    distinct = map(list, dict.fromkeys(map(tuple, candidates)))
    return max(distinct, key=lambda answer: sum(metric(example, answer) for example in examples))


def answer_labels(examples: Sequence[Example]) -> list[str] | None:
    """Each example's answer as a label, in its first spelling, or None unless there are few.

    Few is at most MOST_LABELS, and at most one for every two examples.
    """
    names: dict[Hashable, str] = {}
    labels = [
        names.setdefault(_as_multiset(one.answers), " | ".join(one.answers).strip() or NO_VALUE)
        for one in examples
    ]
    return labels if len(names) <= min(MOST_LABELS, len(examples) / 2) else None


def _as_multiset(answers: list[str]) -> Hashable:
    return frozenset(Counter(map(value_of, answers)).items())


def _commonest(
    examples: Sequence[Example], key: Callable[[list[str]], Hashable], count: int
) -> list[list[str]]:
    """The most frequent answers, if those with one key are equal."""
    groups: dict[Hashable, list[list[str]]] = {}
    for example in examples:
        groups.setdefault(key(example.answers), []).append(example.answers)
    return [group[0] for group in sorted(groups.values(), key=len, reverse=True)[:count]]


def _best_for_f1(examples: Sequence[Example]) -> list[str]:
    """The values with the highest mean F1.

    In an answer of k values, one that is right adds 2 / (k + the right answer's length) to F1. So
    for each k, the best answer is the k values whose gains over all examples are largest.
    """
    places: dict[tuple[Value, int], int] = {}  # of a value's first, second… use in an answer
    texts: dict[int, str] = {}
    used, lengths = [], []
    for example in examples:
        uses: Counter[Value] = Counter()
        for text in example.answers:
            uses[value := value_of(text)] += 1
            used.append(places.setdefault((value, uses[value]), len(places)))
            texts.setdefault(used[-1], text)
            lengths.append(len(example.answers))
    most, best = float(sum(not example.answers for example in examples)), []
    holders, sizes = np.array(used), np.array(lengths)
    for k in range(1, min(len(places), LONGEST_FOR_F1) + 1):
        gains = np.bincount(holders, 2 / (k + sizes))
        top = np.argpartition(-gains, k - 1)[:k]
        if gains[top].sum() > most:
            most, best = gains[top].sum(), [texts[place] for place in sorted(top.tolist())]
    return best
