"""A model that answers by generating tokens: its targets, its loss and its predictions."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from tabenc.attention.packing import Packing
from tabenc.core.table import Example
from tabenc.models.model import Prediction, TableModel, Target
from tabenc.models.search import DecodeState, beam_search
from tabenc.tokens.answers import from_text
from tabenc.tokens.free_text import Reply, read_reply
from tabenc.tokens.prompt_text import start_of_an_example
from tabenc.tokens.reader import IGNORED, Input, Reader


class SummedCrossEntropy(nn.Module):
    """The summed cross-entropy, as a module so that it can be compiled like a layer."""

    def forward(self, logits: Tensor, labels: Tensor, smoothing: float) -> Tensor:
        logits, labels = logits.flatten(0, 1).float(), labels.flatten()
        return cross_entropy(logits, labels, reduction="sum", label_smoothing=smoothing)


class GeneratingModel(TableModel):
    def __init__(self, backbone: Any, reader: Reader, embedding_std: float) -> None:
        super().__init__(backbone, reader, embedding_std)
        self.cross_entropy = SummedCrossEntropy()

    @abstractmethod
    def answer_states(self, tokens: Tensor, labels: Tensor) -> Tensor:
        """The last layer's state from which each label is predicted, given the labels before it."""

    @abstractmethod
    def start_decoding(self, tokens: Tensor) -> DecodeState:
        """The state of a batch whose inputs have been read, and whose answers are still empty."""

    def logits(self, states: Tensor) -> Tensor:
        return self.backbone.lm_head(states)

    def forward(self, tokens: Tensor, labels: Tensor) -> Tensor:
        """The logits of each label, given those before it."""
        return self.logits(self.answer_states(tokens, labels))

    def target(self, example: Example, given: Input) -> Target:
        ids = self.reader.target(example)
        return Target(ids, cut=ids[-1] != self.reader.tokenizer.eos)

    def loss(self, tokens: Tensor, labels: Tensor, smoothing: float) -> Tensor:
        packing = Packing(labels != IGNORED)
        logits = self.logits(packing.pack(self.answer_states(tokens, labels)))
        return self.cross_entropy(logits, packing.pack(labels), smoothing)

    def predict(self, inputs: Sequence[Input], beams: int) -> list[Prediction]:
        tokens = torch.from_numpy(self.reader.pad(inputs)).to(self.device)
        return list(map(self._read, self.generate(tokens, beams), inputs))

    def tokens_held(self, length: int, beams: int) -> int:
        return length + beams * self.reader.settings.max_answer_tokens

    def layers_to_compile(self) -> list[nn.Module]:
        return [self.cross_entropy]

    def generate(self, tokens: Tensor, beams: int) -> list[list[int]]:
        """The ids of each input's answer."""
        return beam_search(self.start_decoding(tokens), self.reader, tokens, beams, self._stop)

    @property
    def _stop(self) -> str:
        """The text, if any, at which an untrained model goes on to an example of its own."""
        goes_on = self.zero_shot and self.reader.decoder_only
        return start_of_an_example(self.reader.settings.prompt) if goes_on else ""

    def _read(self, ids: list[int], given: Input) -> Prediction:
        text = self.reader.tokenizer.text(ids)
        cut = len(ids) == self.reader.settings.max_answer_tokens
        if not self.zero_shot:
            return Prediction(from_text(text), cut, {})
        if self._stop and self._stop in text:
            text, cut = text.partition(self._stop)[0], False
        values = read_reply(Reply(text, cut, given.question, given.table))
        details = {"text": text, "unread": values is None, "output_tokens": len(ids)}
        return Prediction(values or [], cut, details)
