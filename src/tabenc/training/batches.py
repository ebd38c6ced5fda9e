"""The batch of each step: a function of the seed and the step, and never of the encoding."""

import os
import signal
import threading
from collections.abc import Iterator
from dataclasses import asdict
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset

from tabenc.config.execution import BATCH_TOKENS
from tabenc.config.spec import RunSpec
from tabenc.core.files import sha256, sha256_of
from tabenc.core.table import Example
from tabenc.data.examples import read_examples
from tabenc.data.synthetic import Generator
from tabenc.tokens.reader import Input, Reader, by_length, pad_targets
from tabenc.training.passes import Part, bucket, least_padding


class Batch(NamedTuple):
    parts: list[Part]  # examples of like length; their gradients add up
    shortened: int
    long_answers: int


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


class Batches(Dataset[Batch]):
    def __init__(
        self, spec: RunSpec, reader: Reader, on_gpu: bool, batch_tokens: int = BATCH_TOKENS
    ) -> None:
        self.spec = spec
        self.reader = reader
        self.on_gpu = on_gpu
        self.batch_tokens = batch_tokens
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
                del example["further"]  # which the first release's checksums lack
            self.origin = {"sha256": sha256_of(first), "n": None}

    def examples(self, step: int) -> list[Example]:
        stream, end = self.stream, 0
        for steps, lesson in self.lessons:
            if step < (end := end + steps):
                stream = lesson
                break
        size = self.spec.recipe.batch_size
        return [stream[index] for index in range(step * size, (step + 1) * size)]

    def __getitem__(self, step: int) -> Batch:
        examples = self.examples(step)
        inputs = [self.reader.input(example) for example in examples]
        targets = [self.reader.target(example) for example in examples]
        parts = []
        for group, length, answer_length in self._passes(inputs, targets):
            tokens = self.reader.pad([inputs[i] for i in group], length)
            labels = pad_targets([targets[i] for i in group], answer_length)
            parts.append(Part.from_arrays(tokens, labels))
        shortened = sum(one.dropped_rows > 0 for one in inputs)
        return Batch(parts, shortened, sum(t[-1] != self.reader.tokenizer.eos for t in targets))

    def _passes(
        self, inputs: list[Input], targets: list[list[int]]
    ) -> Iterator[tuple[list[int], int, int]]:
        """The examples of each pass, and the lengths to pad their inputs and their answers to."""
        generated = isinstance(self.stream, Generator)  # then lengths differ little

        def of_input(index: int) -> int:
            length = len(inputs[index])
            return bucket(length, 32, 4 if generated else 2) if self.on_gpu else length

        def of_answers(group: list[int]) -> int:
            length = max(len(targets[index]) for index in group)
            if not self.on_gpu:
                return length
            return bucket(length, 16) if generated else bucket(length, 32 if length <= 32 else 128)

        if generated:
            groups = by_length(inputs, self.batch_tokens, len(inputs))
        else:
            order = sorted(range(len(inputs)), key=lambda index: -len(inputs[index]))
            cuts = least_padding(list(map(of_input, order)), self.batch_tokens)
            groups = [order[cut] for cut in cuts]
        return ((group, of_input(group[0]), of_answers(group)) for group in groups)

    def starting_at(self, step: int) -> Iterator[Batch]:
        """For a GPU, other processes make the batches ahead of the step that needs them."""
        workers = min(max(1, torch.get_num_threads() - 1), 8) if self.on_gpu else 0
        loader = DataLoader(
            self,
            batch_size=None,
            sampler=range(step, self.spec.recipe.steps),
            num_workers=workers,
            prefetch_factor=8 if workers else None,
            pin_memory=self.on_gpu,
            multiprocessing_context="fork" if workers else None,  # they need the extensions
            worker_init_fn=_outlive_sigterm,
            generator=torch.Generator(),  # or it would draw from the one that dropout uses
        )
        return iter(loader)


def _outlive_sigterm(_: Any) -> None:
    """Slurm signals every process of a job, and a dead worker would abort the checkpoint.

    The job's own SIGTERM must still end a worker, or the job could never exit after an error.
    """

    def obey_the_job() -> None:
        while signal.sigwaitinfo({signal.SIGTERM}).si_pid != os.getppid():
            pass
        os._exit(0)

    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM})
    threading.Thread(target=obey_the_job, daemon=True).start()
