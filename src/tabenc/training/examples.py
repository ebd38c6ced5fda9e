"""The examples of each step: a function of the seed and the step, and never of the encoding."""

from dataclasses import asdict
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from tabenc.config.spec import RunSpec
from tabenc.core.files import sha256, sha256_of
from tabenc.core.table import Example
from tabenc.data.examples import read_examples
from tabenc.data.synthetic import Generator


class Epochs:
    """A file's examples without end, in a new order on each pass."""

    def __init__(self, examples: list[Example], seed: int) -> None:
        self.examples = examples
        self.seed = seed

    def __getitem__(self, index: int) -> Example:
        epoch, place = divmod(index, len(self.examples))
        return self.examples[_order(len(self.examples), self.seed, epoch)[place]]


@lru_cache(maxsize=2)
def _order(count: int, seed: int, epoch: int) -> np.ndarray:
    # RandomState is the generator whose numbers NumPy promises never to change.
    return np.random.RandomState([seed, epoch]).permutation(count)


class TrainingExamples:
    def __init__(self, spec: RunSpec) -> None:
        self.spec = spec
        self.lessons = [(one.steps, Generator(one.train, spec.seed)) for one in spec.curriculum]
        self.stream: Epochs | Generator
        self.origin: dict[str, Any]
        if spec.train is None:
            self.stream, self.origin = Epochs([], spec.seed), {"sha256": None, "n": 0}
        elif isinstance(spec.train, Path):
            self.stream = Epochs(read_examples(spec.train), spec.seed)
            self.origin = {"sha256": sha256(spec.train), "n": len(self.stream.examples)}
        else:
            self.stream = Generator(spec.train, spec.seed)
            first = [asdict(self.stream[index]) for index in range(100)]
            for example in first:
                del example["metadata"]  # stored checksums of a stream do not include this field
            self.origin = {"sha256": sha256_of(first), "n": None}

    def of_step(self, step: int) -> list[Example]:
        stream, end = self.stream, 0
        for steps, lesson in self.lessons:
            if step < (end := end + steps):
                stream = lesson
                break
        size = self.spec.recipe.batch_size
        return [stream[index] for index in range(step * size, (step + 1) * size)]
