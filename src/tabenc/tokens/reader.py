"""Examples as the arrays that a model is given."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import tokenizers

from tabenc.config.prompt import Prompt
from tabenc.config.run import LEARNT, LONGEST_ANSWER, Model
from tabenc.core.errors import TabencError
from tabenc.core.hub import DECODERS, ENCODERS, backbone_type
from tabenc.core.table import Example, Table
from tabenc.encoding.coordinates import Coordinates, Tokens
from tabenc.encoding.embeddings import EMBEDDINGS
from tabenc.encoding.grid import Encoding
from tabenc.encoding.layouts import LAYOUTS
from tabenc.encoding.positions import POSITIONS
from tabenc.tokens.answers import target_ids
from tabenc.tokens.prompt import Frame
from tabenc.tokens.prompt_text import solved
from tabenc.tokens.sequence import lay_out
from tabenc.tokens.stock import as_stock
from tabenc.tokens.tokenizer import Tokenizer, load_backend

IGNORED = -100  # a label that the loss skips
# The cache of positions holds this many inputs, of up to this many tokens.
MOST_KNOWN, LONGEST_KNOWN = 256, 256
logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Input:
    # Five planes: id, position, role, row and column. If the relations read the text, two more hold
    # the bits of each token's word and number, which are floats.
    tokens: np.ndarray
    full_length: int
    dropped_rows: int
    id: str  # of the example
    table: Table
    question: str

    def __len__(self) -> int:
        return self.tokens.shape[1]

    @property
    def coordinates(self) -> Coordinates:
        coordinates, said = Coordinates(*self.tokens[2:5]), self.tokens[5:].view(float)
        return Tokens.of(coordinates, *said) if len(said) else coordinates


@dataclass(frozen=True)
class Reader:
    """Turns examples into a model's inputs and targets, for one encoding."""

    tokenizer: Tokenizer
    encoding: Encoding
    settings: Model
    frame: Frame | None = None  # if the model reads a prompt
    _known: dict[bytes, np.ndarray] = field(
        default_factory=dict, init=False, repr=False, compare=False
    )

    def __post_init__(self) -> None:
        if LAYOUTS[self.encoding.T].lines and not self.tokenizer.keeps_lines():
            raise TabencError(
                f"the tokenizer of {self.settings.tokenizer_name} loses newlines or punctuation, "
                f"so it cannot write {self.encoding.T}; use T0, T1 or T2, as with "
                "`encodings: {T: [T0, T1, T2]}`"
            )

    @classmethod
    def load(
        cls,
        encoding: Encoding,
        settings: Model,
        decoder_only: bool | None = None,
        learnt: tokenizers.Tokenizer | None = None,
        zero_shot: bool = False,
        shots: Sequence[Example] = (),
    ) -> "Reader":
        """The reader for these settings.

        If `decoder_only` is not given, it is looked up. `learnt` is the tokenizer, if the settings
        name one that is learnt from the training data. `shots` are the prompt's solved examples.
        """
        if decoder_only is None:
            decoder_only = not settings.scratch and _kind_that_can_answer(settings) in DECODERS
        if settings.tokenizer in LEARNT and not learnt:
            raise TabencError(
                f"the tokenizer {settings.tokenizer} is learnt in training; name the model/ folder "
                "of a run that has it"
            )
        if zero_shot:
            settings = as_stock(settings, decoder_only)
        if not decoder_only:
            _require_no_decoder_settings(settings)
        backend, frame = learnt or load_backend(settings.tokenizer_name), None
        if decoder_only or settings.prompt != Prompt():
            written = solved(settings, encoding.T, shots)
            frame = Frame.of(settings, backend, written, decoder_only, zero_shot)
        return cls(_tokenizer(backend, settings, frame), encoding, settings, frame)

    @classmethod
    def saved(cls, folder: Path, encoding: Encoding, settings: Model, frame: Any) -> "Reader":
        """The reader of a saved model. `frame` is the entry of that name in its config.json."""
        frame, backend = frame and Frame(**frame), load_backend(str(folder.resolve()))
        return cls(_tokenizer(backend, settings, frame), encoding, settings, frame)

    @property
    def ends(self) -> tuple[int, ...]:
        """The tokens that end an answer."""
        return tuple(self.frame.ends) if self.frame else (self.tokenizer.eos,)

    @property
    def decoder_only(self) -> bool:
        return bool(self.frame and self.frame.decoder_only)

    def input(self, example: Example) -> Input:
        tokenizer, settings, question = self.tokenizer, self.settings, example.question
        frame, with_words = self.frame, self.encoding.relations.reads_text
        around = frame and frame.around_table(tokenizer, settings, example, with_words)
        try:
            sequence = lay_out(
                tokenizer,
                self.encoding.T,
                example.table,
                around or question,
                settings.max_tokens,
                settings.overflow == "drop_rows",
                with_words,
            )
            planes = [sequence.input_ids[None], self._planes(sequence.coordinates)]
        except TabencError as error:
            raise TabencError(f"example {example.id!r}: {error}") from None
        if isinstance(said := sequence.coordinates, Tokens):
            planes.append(np.array([said.word, said.number]).view(np.int64))
        tokens = np.concatenate(planes)
        lengths = sequence.full_length, sequence.dropped_rows
        return Input(tokens, *lengths, example.id, example.table, question)

    def _planes(self, coordinates: Coordinates) -> np.ndarray:
        """The tokens' positions and coordinates, cached as synthetic inputs have few shapes."""
        key = b"".join([plane.tobytes() for plane in coordinates])
        if (planes := self._known.get(key)) is None:
            planes = np.array([POSITIONS[self.encoding.PE](coordinates), *coordinates])
            for embedded in EMBEDDINGS[self.encoding.E].values():
                if (least := embedded.number(coordinates).min()) < 0:
                    raise TabencError(f"the embeddings {self.encoding.E} give {least}, below 0")
            if len(self._known) < MOST_KNOWN and planes.shape[1] <= LONGEST_KNOWN:
                self._known[key] = planes
        return planes

    def target(self, example: Example) -> list[int]:
        """The ids of the answer. One that is too long loses its end, and with it </s>."""
        return target_ids(self.tokenizer, example.answers)[: self.settings.max_answer_tokens]

    def survey(self, examples: Sequence[Example]) -> dict[str, int]:
        """Read every example, which raises on one that cannot fit, and count what is cut."""
        limit = self.settings.max_answer_tokens
        sizes = [(len(one), one.dropped_rows) for one in map(self.input, examples)]
        written = () if self.settings.selects else examples
        targets = (target_ids(self.tokenizer, example.answers) for example in written)
        return {
            "n": len(examples),
            "mean_tokens": sum(length for length, _ in sizes) // len(sizes),
            "shortened": sum(dropped > 0 for _, dropped in sizes),
            "long_answers": sum(len(target) > limit for target in targets),
        }

    def warn_of_unknown(self, examples: Sequence[Example], where: str) -> None:
        """Name the characters that the tokenizer lacks, as T5's lacks `š` and `{`."""
        if self.tokenizer.unknown is None or self.settings.tokenizer in LEARNT:
            return
        tables = {id(one.table): one.table for one in examples}.values()
        asked = {text for one in examples for text in (one.question, *one.answers)}
        texts = asked.union(*(row for table in tables for row in [table.header, *table.rows]))
        if lacking := set(filter(self.tokenizer.lacks, set("".join(texts)))):
            answers = sum(not lacking.isdisjoint("".join(one.answers)) for one in examples)
            logger.warning(
                f"{where}: the tokenizer lacks {len(lacking)} of its characters, such as "
                f"{' '.join(sorted(lacking)[:8])}, and the model reads each as <unk>"
                + f"; it cannot write {answers:,} of the answers"
                * bool(answers and not self.settings.selects)
            )

    def pad(self, inputs: Sequence[Input], length: int | None = None) -> np.ndarray:
        """One array of shape (planes, batch, tokens)."""
        shape = len(inputs[0].tokens), len(inputs), length or max(map(len, inputs))
        batch = np.zeros(shape, np.int64)
        batch[0] = self.tokenizer.pad
        for number, one in enumerate(inputs):
            batch[:, number, : len(one)] = one.tokens
        return batch


def _tokenizer(backend: tokenizers.Tokenizer, settings: Model, frame: Frame | None) -> Tokenizer:
    end = frame.ends[0] if frame and frame.decoder_only else None
    return Tokenizer(backend, settings.lowercase, end)


def _require_no_decoder_settings(settings: Model) -> None:
    """Raise if a model with an encoder is asked for what only a decoder-only one can do."""
    if settings.prefix == "causal" or settings.prompt.chat:
        raise TabencError(
            "model.prefix and model.prompt.chat are for a decoder-only backbone, and this one has "
            "an encoder; remove them"
        )
    if settings.selects and settings.prompt != Prompt():
        raise TabencError("a model that selects cells reads no prompt; remove model.prompt")
    if settings.max_answer_tokens > LONGEST_ANSWER:
        raise TabencError(
            f"model.max_answer_tokens may be at most {LONGEST_ANSWER:,} for a model with an encoder"
        )


def _kind_that_can_answer(settings: Model) -> str:
    """The backbone's `model_type`. Raises if it cannot answer in the way that the settings ask."""
    kind = backbone_type(settings.backbone)
    if settings.selects and kind in DECODERS:
        raise TabencError(
            f"{settings.backbone} is decoder-only, and only an encoder can select cells; set "
            "model.answer to generate, or use a backbone such as BERT or BART"
        )
    if not settings.selects and kind in ENCODERS:
        raise TabencError(
            f"{settings.backbone} is a {kind}, which has no decoder to generate an answer with; "
            "set model.answer to select"
        )
    return kind


def pad_targets(targets: Sequence[list[int]], length: int | None = None) -> np.ndarray:
    batch = np.full((len(targets), length or max(map(len, targets))), IGNORED, np.int64)
    for number, target in enumerate(targets):
        batch[number, : len(target)] = target
    return batch


def by_length(inputs: Sequence[Input], max_tokens: int, max_size: int) -> list[list[int]]:
    """Indices in groups of like length, the longest first, each within `max_tokens` once padded."""
    groups: list[list[int]] = []
    for index in sorted(range(len(inputs)), key=lambda i: -len(inputs[i])):
        if groups and len(groups[-1]) < min(max_size, max_tokens // len(inputs[groups[-1][0]])):
            groups[-1].append(index)
        else:
            groups.append([index])
    return groups
