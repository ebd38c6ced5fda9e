"""The settings of one run. The defaults are the paper's recipe for synthetic data."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from tabenc.config.prompt import Prompt, PromptOrText
from tabenc.config.section import Section, one_or_more
from tabenc.config.server import Server

Fraction = Annotated[float, Field(ge=0, lt=1)]
WORDS = "words"  # the built-in tokenizer, which needs no download
SUBWORDS, FREQUENT_WORDS = LEARNT = "subwords", "frequent-words"  # from the training data
MOST_TOKENS = {"generate": 2**15, "select": 2**17}  # in an input, by the way of answering
LONGEST_ANSWER = 1023  # of a model with an encoder: BART's decoder has no more positions


class Size(Section):
    """The shape of a model that is trained from scratch."""

    width: PositiveInt = 128
    heads: PositiveInt = 4
    encoder_layers: PositiveInt = 3
    decoder_layers: PositiveInt = 2
    feed_forward: PositiveInt | None = Field(None, description="Unset: four times the width.")
    init: Literal["mimetic", "normal"] = "mimetic"

    @model_validator(mode="after")
    def _heads_divide_width(self) -> Self:
        if self.width % self.heads:
            raise ValueError(f"width {self.width} must be a multiple of heads {self.heads}")
        return self


class Lora(Section):
    """Adapters, which are trained in place of the backbone."""

    rank: PositiveInt = 8
    alpha: PositiveFloat | None = Field(
        None, description="An adapter is scaled by alpha / rank. Unset: twice the rank."
    )
    layers: Annotated[tuple[str, ...], Field(min_length=1), one_or_more(str)] | None = Field(
        None, description="As in [q_proj, v_proj]. Unset: every linear layer but the output head."
    )


class Model(Section):
    backbone: str = Field("facebook/bart-base", description="A hub name or a folder.")
    answer: Literal["generate", "select"] = Field(
        "generate", description="select: an encoder picks cells and an operation."
    )
    scratch: Size | None = Field(None, description="Train a model of this size, not the backbone.")
    tokenizer: str | None = Field(
        None,
        description="Unset: the backbone's, or `words` for a model from scratch. "
        "`subwords` and `frequent-words` are learnt from the training data.",
    )
    vocabulary_size: Annotated[int, Field(ge=300, le=100_000)] = Field(
        4000, description="The most tokens of a tokenizer that is learnt."
    )
    dropout: Fraction | None = Field(
        None, description="Unset: the backbone's, or 0 for a model from scratch."
    )
    bias_per_head: bool = Field(True, description="False: the heads of a layer share B1.")
    bias_scale: PositiveFloat = Field(
        1, description="The bias is multiplied by this, so it learns that many times as fast."
    )
    lowercase: bool = True
    max_tokens: Annotated[int, Field(ge=8)] = 512
    overflow: Literal["drop_rows", "error"] = "drop_rows"
    max_answer_tokens: Annotated[int, Field(ge=3, le=2**17)] = 128
    lora: Lora | None = Field(None, description="Train adapters, and leave the backbone as it is.")
    prefix: Literal["bidirectional", "causal"] = Field(
        "bidirectional", description="causal: a decoder-only model's input sees no later token."
    )
    prompt: PromptOrText = Prompt()
    server: Server | None = Field(None, description="Ask this server, in the place of a backbone.")

    @model_validator(mode="after")
    def _a_served_model_is_not_built_here(self) -> Self:
        for key in ("backbone", "answer", "scratch", "tokenizer", "lora") if self.server else ():
            if getattr(self, key) != type(self).model_fields[key].default:
                raise ValueError(f"{key} is for a model that runs here; remove it, or the server")
        return self

    @model_validator(mode="after")
    def _adapters_have_a_backbone(self) -> Self:
        if self.scratch and self.lora:
            raise ValueError("lora adapts a pretrained backbone; remove it, or remove scratch")
        return self

    @model_validator(mode="after")
    def _suits_its_way_of_answering(self) -> Self:
        if self.max_tokens > (most := MOST_TOKENS[self.answer]):
            raise ValueError(f"max_tokens is {self.max_tokens}, and may be at most {most}")
        if self.tokenizer in LEARNT and not self.scratch:
            raise ValueError(
                f"the tokenizer {self.tokenizer} is for a model from scratch; a pretrained "
                "backbone needs its own"
            )
        if self.tokenizer == FREQUENT_WORDS and not self.selects:
            raise ValueError(
                f"the tokenizer {FREQUENT_WORDS} cannot spell an answer; use {SUBWORDS}, or set "
                "answer to select"
            )
        return self

    @property
    def selects(self) -> bool:
        return self.answer == "select"

    @property
    def name(self) -> str:
        """That of the pretrained model, here or at its server."""
        return self.server.name if self.server else self.backbone

    @property
    def request_options(self) -> dict[str, Any]:
        """What each request to its server holds, beside the model's name and the messages."""
        options: dict[str, Any] = {"temperature": 0, "max_tokens": self.max_answer_tokens}
        options |= self.server.options if self.server else {}
        return {key: value for key, value in options.items() if value is not None}

    @property
    def tokenizer_name(self) -> str:
        return self.tokenizer or (WORDS if self.scratch else self.name)


class Recipe(Section):
    steps: NonNegativeInt = Field(
        200_000, description="0 tests the model zero-shot, with no training."
    )
    supervision: Literal["answers", "cells"] = Field(
        "answers", description="cells: a selecting model is also told the cells and the operation."
    )
    cut_to_rows: (
        Annotated[tuple[PositiveInt, ...], Field(min_length=1), one_or_more(int)] | None
    ) = Field(None, description="Cut each training table to one of these numbers of rows.")
    batch_size: PositiveInt = 8
    learning_rate: Annotated[float, Field(gt=0)] = 3e-5
    warmup_steps: NonNegativeInt = 0
    decay_steps: PositiveInt | None = Field(
        None, description="The rate falls over this many last steps. Unset: all after the warm-up."
    )
    adam_beta2: Fraction = 0.999
    weight_decay: Annotated[float, Field(ge=0)] = 0.01
    label_smoothing: Fraction = 0.1
    max_grad_norm: Annotated[float, Field(gt=0)] = 1.0
    validate_every: PositiveInt = 5000
    validation_beams: PositiveInt = 5
    patience: PositiveInt | None = Field(
        15, description="Stop after this many validations with no gain. null: never."
    )
    stop_at: Annotated[float, Field(gt=0, le=100)] | None = Field(
        None, description="Stop once validation accuracy reaches this percentage."
    )
    log_every: PositiveInt = 100


class Decoding(Section):
    """How test sets are decoded."""

    beams: PositiveInt = 5
