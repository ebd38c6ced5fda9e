"""What every check is given: the device, folders to write in, and a model of bart-base's shape."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from transformers import BartConfig, BartForConditionalGeneration
from transformers.utils import logging as transformers_logging

from tabenc.benchmark.attention import long_table
from tabenc.config.run import WORDS, Model, Recipe
from tabenc.config.sources import Synthetic
from tabenc.config.spec import RunSpec
from tabenc.core.errors import TabencError
from tabenc.core.files import atomic
from tabenc.encoding.grid import Encoding
from tabenc.models import model_io
from tabenc.models.device import open_device
from tabenc.models.model import TableModel
from tabenc.tokens.tokenizer import Tokenizer
from tabenc.training.passes import Part
from tabenc.training.step import TrainingStep

Facts = dict[str, Any]  # what a check that passes has measured
BART_BASE = {
    "vocab_size": 50265,
    "d_model": 768,
    **dict.fromkeys(("encoder_layers", "decoder_layers"), 6),
    **dict.fromkeys(("encoder_attention_heads", "decoder_attention_heads"), 12),
    **dict.fromkeys(("encoder_ffn_dim", "decoder_ffn_dim"), 3072),
    **dict.fromkeys(("dropout", "attention_dropout", "activation_dropout"), 0.1),
}


class SkippedError(Exception):
    """The check does not apply to this machine."""


def require(holds: object, otherwise: str) -> None:
    if not holds:
        raise TabencError(otherwise)


@dataclass(frozen=True)
class Subject:
    device_name: str  # auto, cpu or gpu
    folder: Path  # on the file system that is tested
    scratch: Path
    short: bool = False

    @property
    def device(self) -> torch.device:
        return open_device(self.device_name)

    @property
    def on_gpu(self) -> bool:
        return self.device.type == "cuda"

    def spec(self, encoding: str, dropout: float | None = None) -> RunSpec:
        """The spec of the paper's synthetic run, from random weights."""
        return RunSpec(
            encoding=encoding,
            seed=0,
            model=Model(backbone=str(self._backbone()), dropout=dropout, max_tokens=1024),
            recipe=Recipe(),
            train=Synthetic(synthetic="train"),
            validation=Path(),
        )

    def model(self, encoding: str, dropout: float | None = None) -> TableModel:
        """A model that is ready to train. Every call gives the same weights."""
        settings = self.spec(encoding, dropout).model
        torch.manual_seed(0)
        return model_io.build(Encoding.parse(encoding), settings).to(self.device).train()

    def _backbone(self) -> Path:
        if not (folder := self.scratch / "backbone").exists():
            transformers_logging.disable_progress_bar()
            torch.manual_seed(0)
            with atomic(folder) as scratch:
                stock: Any = BartForConditionalGeneration(BartConfig.from_dict(BART_BASE))
                stock.save_pretrained(scratch)
                Tokenizer.load(WORDS).save(scratch)
        return folder


def full_part(examples: int, tokens: int, answer_tokens: int) -> Part:
    """A pass of that shape with no padding: random words in a table under T2."""
    coordinates = long_table(tokens, 8, examples, torch.device("cpu"))
    random = torch.Generator().manual_seed(0)
    ids = torch.randint(3, 1000, (examples, tokens + answer_tokens), generator=random)
    positions = torch.arange(tokens).expand(examples, -1)
    return Part(torch.stack([ids[:, :tokens], positions, *coordinates]), ids[:, tokens:].clone())


def loss_of(step: TrainingStep, parts: list[Part], number: int) -> float:
    """The loss of one step, with the learning rate of step `number`."""
    step.loss_sum.zero_()
    step(parts, number)
    return step.loss_sum.item()
