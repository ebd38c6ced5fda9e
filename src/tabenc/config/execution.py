"""How runs are carried out. None of this is part of a run's identity, so an edit reruns nothing."""

from typing import Literal

from pydantic import Field, PositiveFloat, PositiveInt

from tabenc.config.grid import Encodings, Grid
from tabenc.config.section import Section

Device = Literal["gpu", "cpu", "auto"]
Precision = Literal["auto", "fp32", "bf16"]
BATCH_TOKENS = 16384  # with which bart-base fits a 16 GB card: see tools/trace_memory.py


class Execution(Section):
    attention: Literal["auto", "dense", "sparse"] = "auto"
    precision: Precision = Field("auto", description="auto: that of the experiment's other runs.")
    deterministic: bool = Field(False, description="Slower kernels that repeat bit for bit.")
    selftest: bool = Field(True, description="On Slurm, test a node before any run is submitted.")
    cuda_graphs: bool | Literal["auto"] = Field(
        "auto", description="Replay steps from graphs. auto: if that passed the card's self-test."
    )
    compile: bool | Literal["auto"] = Field("auto", description="With graphs. auto: long runs.")
    threads: PositiveInt = Field(4, description="Cores for a run; on a GPU, they make its batches.")
    runs_per_gpu: PositiveInt = Field(1, description="On a workstation.")
    batch_tokens: PositiveInt = Field(
        BATCH_TOKENS, description="Padded input tokens in one pass; a larger batch takes several."
    )
    gradient_checkpointing: bool = Field(
        False, description="Compute each layer again for the gradient: slower, in less memory."
    )
    checkpoint_minutes: PositiveFloat = 10
    keep_weights: Encodings | None = Field(Grid(), description="all, null, or some encodings.")
