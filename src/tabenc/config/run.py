"""The settings of one run. The defaults are the paper's recipe for synthetic data."""

from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from tabenc.config.section import Section

Fraction = Annotated[float, Field(ge=0, lt=1)]
WORDS = "words"  # the built-in tokenizer, which needs no download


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


class Model(Section):
    backbone: str = Field("facebook/bart-base", description="A hub name or a folder.")
    scratch: Size | None = Field(None, description="Train a BART of this size, not the backbone.")
    tokenizer: str | None = Field(None, description="Unset: the backbone's; from scratch, words.")
    dropout: Fraction | None = Field(None, description="Unset: the backbone's; from scratch, 0.")
    bias_per_head: bool = Field(True, description="False: the heads of a layer share B1.")
    lowercase: bool = True
    max_tokens: Annotated[int, Field(ge=8, le=32768)] = 512
    overflow: Literal["drop_rows", "error"] = "drop_rows"
    max_answer_tokens: Annotated[int, Field(ge=3, le=1023)] = 128

    @property
    def tokenizer_name(self) -> str:
        return self.tokenizer or (WORDS if self.scratch else self.backbone)


class Recipe(Section):
    steps: PositiveInt = 200_000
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
    patience: PositiveInt | None = Field(15, description="In validations; null never stops early.")
    log_every: PositiveInt = 100


class Decoding(Section):
    """How test sets are decoded."""

    beams: PositiveInt = 5
