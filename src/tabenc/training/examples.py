"""The examples of each step: a function of the seed and the step, and never of the encoding."""

from collections.abc import Iterable
from dataclasses import asdict
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import tokenizers

from tabenc.config.run import LEARNT, Model
from tabenc.config.sources import Synthetic
from tabenc.config.spec import RunSpec
from tabenc.core.files import sha256, sha256_of
from tabenc.core.table import Example
from tabenc.data.examples import read_examples
from tabenc.data.shots import draw_shots
from tabenc.data.synthetic import Generator
from tabenc.tokens import vocabulary
from tabenc.tokens.tokenizer import load_backend
from tabenc.training.cutting import cut
from tabenc.training.supervision import supervised

VOCABULARY_SAMPLE = 2000  # the examples of an endless stream that a tokenizer is learnt from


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
                del example["metadata"], example["selection"]  # as in the stored checksums
            self.origin = {"sha256": sha256_of(first), "n": None}

    def of_step(self, step: int) -> list[Example]:
        stream, end = self.stream, 0
        for steps, lesson in self.lessons:
            if step < (end := end + steps):
                stream = lesson
                break
        size = self.spec.recipe.batch_size
        indices = range(step * size, (step + 1) * size)
        return [self._as_taught(stream[index], index) for index in indices]

    def _as_taught(self, example: Example, index: int) -> Example:
        recipe = self.spec.recipe
        example = supervised(example, recipe.supervision if self.spec.model.selects else "answers")
        if recipe.cut_to_rows:
            return cut(example, recipe.cut_to_rows, f"{self.spec.seed}/{index}")
        return example

    def shots(self) -> list[Example]:
        """The solved examples of the prompt."""
        return draw_shots(self._train, self.spec.model.prompt.shots)

    @property
    def _train(self) -> list[Example] | Synthetic:
        return self.stream.examples if isinstance(self.stream, Epochs) else self.stream.source

    def tokenizer(self) -> tokenizers.Tokenizer | None:
        """The one that is learnt from the examples, or that the starting weights were given."""
        spec = self.spec
        if spec.model.tokenizer not in LEARNT:
            return None
        if spec.init_from:
            return load_backend(str(spec.init_from.resolve()))
        return learn_tokenizer(spec.model, [self._train, *(one.train for one in spec.curriculum)])


def learn_tokenizer(
    settings: Model, sources: Iterable[list[Example] | Synthetic]
) -> tokenizers.Tokenizer:
    """The tokenizer of those examples and streams, which is the same for every seed."""
    examples = (
        islice(Generator(one), VOCABULARY_SAMPLE) if isinstance(one, Synthetic) else one
        for one in sources
    )
    return vocabulary.learn(settings, chain.from_iterable(examples))
