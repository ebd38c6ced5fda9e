"""The batch of each step, as the passes through the model that it takes."""

import os
import signal
import threading
from collections.abc import Iterator
from typing import Any, NamedTuple

import torch
from torch.utils.data import DataLoader, Dataset

from tabenc.config.execution import BATCH_TOKENS
from tabenc.config.spec import RunSpec
from tabenc.data.synthetic import Generator
from tabenc.models.model import TableModel, Target
from tabenc.tokens.reader import Input, by_length, pad_targets
from tabenc.training.examples import TrainingExamples
from tabenc.training.passes import MATCHING_PASS_TOKENS, PASS_TOKENS, Part, bucket, least_padding


class Batch(NamedTuple):
    parts: list[Part]  # examples of like length; their gradients add up
    shortened: int
    long_answers: int


class Batches(Dataset[Batch]):
    def __init__(
        self,
        spec: RunSpec,
        model: TableModel,
        on_gpu: bool,
        batch_tokens: int = BATCH_TOKENS,
        examples: TrainingExamples | None = None,
    ) -> None:
        """`examples` are the spec's, if they have been read already."""
        self.spec = spec
        self.model = model
        self.on_gpu = on_gpu
        self.batch_tokens = batch_tokens
        self.examples = examples or TrainingExamples(spec)

    def __getitem__(self, step: int) -> Batch:
        examples, reader = self.examples.of_step(step), self.model.reader
        inputs = [reader.input(example) for example in examples]
        targets = list(map(self.model.target, examples, inputs))
        parts = []
        for group, length, answer_length in self._passes(inputs, targets):
            tokens = reader.pad([inputs[i] for i in group], length)
            labels = pad_targets([targets[i].labels for i in group], answer_length)
            parts.append(Part.from_arrays(tokens, labels))
        shortened = sum(one.dropped_rows > 0 for one in inputs)
        return Batch(parts, shortened, sum(target.cut for target in targets))

    def _passes(
        self, inputs: list[Input], targets: list[Target]
    ) -> Iterator[tuple[list[int], int, int]]:
        """The examples of each pass, and the lengths to pad their inputs and their answers to."""
        # Generated examples differ little in length.
        generated = isinstance(self.examples.stream, Generator)

        def of_input(index: int) -> int:
            length = len(inputs[index])
            return bucket(length, 32, 4 if generated else 2) if self.on_gpu else length

        def of_answers(group: list[int]) -> int:
            length = max(len(targets[index].labels) for index in group)
            if not self.on_gpu:
                return length
            return bucket(length, 16) if generated else bucket(length, 32 if length <= 32 else 128)

        matching = self.model.reader.encoding.relations.parts and not self.on_gpu
        if generated and not matching:
            groups = by_length(inputs, self.batch_tokens, len(inputs))
        else:
            order = sorted(range(len(inputs)), key=lambda index: -len(inputs[index]))
            pass_tokens = MATCHING_PASS_TOKENS if matching else PASS_TOKENS
            cuts = least_padding(list(map(of_input, order)), self.batch_tokens, pass_tokens)
            groups = [order[cut] for cut in cuts]
        return ((group, of_input(group[0]), of_answers(group)) for group in groups)

    def starting_at(self, step: int) -> Iterator[Batch]:
        """The batches from that step on. For a GPU, other processes make them ahead of time."""
        workers = min(max(1, torch.get_num_threads() - 1), 8) if self.on_gpu else 0
        loader = DataLoader(
            self,
            batch_size=None,
            sampler=range(step, self.spec.recipe.steps),
            num_workers=workers,
            prefetch_factor=8 if workers else None,
            pin_memory=self.on_gpu,
            # Forked workers inherit the loaded extensions.
            multiprocessing_context="fork" if workers else None,
            worker_init_fn=_ignore_foreign_sigterm,
            generator=torch.Generator(),  # or it would draw from the one that dropout uses
        )
        return iter(loader)


def _ignore_foreign_sigterm(_: Any) -> None:
    """Make a data loader's worker ignore SIGTERM unless its own job sends it.

    Slurm signals every process of a job, and a dead worker would abort the checkpoint. The job's
    own SIGTERM must still end a worker, or the job could never exit after an error.
    """

    def exit_if_sent_by_job() -> None:
        while signal.sigwaitinfo({signal.SIGTERM}).si_pid != os.getppid():
            pass
        os._exit(0)

    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM})
    threading.Thread(target=exit_if_sent_by_job, daemon=True).start()
