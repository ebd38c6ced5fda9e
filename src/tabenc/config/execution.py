"""How runs are carried out. None of this is part of a run's identity, so an edit reruns nothing."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, PositiveFloat, PositiveInt, WrapSerializer

from tabenc.config.grid import Encodings, Grid
from tabenc.config.section import Section

Device = Literal["gpu", "cpu", "auto"]
Precision = Literal["auto", "fp32", "bf16"]
BATCH_TOKENS = 16384  # with which bart-base fits a 16 GB card: see tools/trace_memory.py


def _parse_none(given: Any) -> Any:
    """Read the word `none` as None. YAML's null is refused, since it may be a key left blank."""
    if given is None:
        raise ValueError("it is blank or null; write all, none, or the encodings to keep")
    return None if given == "none" else given


KeptEncodings = Annotated[
    Encodings | None,
    BeforeValidator(_parse_none, json_schema_input_type=str | list[str] | Grid),
    WrapSerializer(lambda kept, as_usual: "none" if kept is None else as_usual(kept)),
]


class Execution(Section):
    attention: Literal["auto", "dense", "sparse"] = "auto"
    precision: Precision = Field(
        "auto", description="auto: the precision of the experiment's other runs."
    )
    deterministic: bool = Field(False, description="Slower kernels that repeat bit for bit.")
    selftest: bool = Field(True, description="On Slurm, test a node before any run is submitted.")
    cuda_graphs: bool | Literal["auto"] = Field(
        "auto", description="Replay steps from graphs. auto: if that passed the card's self-test."
    )
    compile: bool | Literal["auto"] = Field(
        "auto", description="Compile the layers, if CUDA graphs are on. auto: only for long runs."
    )
    threads: PositiveInt = Field(4, description="Cores for a run; on a GPU, they make its batches.")
    runs_per_gpu: PositiveInt = Field(1, description="How many runs share a GPU on a workstation.")
    batch_tokens: PositiveInt = Field(
        BATCH_TOKENS, description="Padded input tokens in one pass; a larger batch takes several."
    )
    gradient_checkpointing: bool = Field(
        False, description="Compute each layer again for the gradient: slower, in less memory."
    )
    checkpoint_minutes: PositiveFloat = 10
    keep_weights: KeptEncodings = Field(
        Grid(), description="Whose weights to keep: all, none, or some encodings."
    )
