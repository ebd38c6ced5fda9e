"""Commands for benchmarks and the self-test."""

import csv
import io
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import typer

from tabenc.cli.model import OnDevice
from tabenc.core.errors import TabencError
from tabenc.core.files import write_text
from tabenc.core.formulas import guarded

bench = typer.Typer(help="Measure speed beside the alternatives, as CSV.", no_args_is_help=True)
app = typer.Typer()
app.add_typer(bench, name="bench")

Out = Annotated[
    Path | None, typer.Option(dir_okay=False, help="Also write the CSV here, once it is complete.")
]


@app.command()
def selftest(
    out: Annotated[Path, typer.Option(dir_okay=False, help="The JSON file to write, as it goes.")],
    device: OnDevice = "auto",
    short: Annotated[
        bool, typer.Option("--short", help="Only what a Slurm study begins with.")
    ] = False,
) -> None:
    """Check that this machine trains correctly, and measure how fast. It needs no network.

    Example: tabenc selftest --device gpu --out selftest.json
    """
    from tabenc.selftest.runner import FAILED, OUT_OF_TIME, PASSED, SKIPPED, describe, selftest

    results = selftest(device, out, short)["checks"]
    counts = Counter(result["status"] for result in results)
    print(", ".join(f"{counts[status]} {status}" for status in (PASSED, FAILED, SKIPPED)))
    if failed := [describe(result) for result in results if result["status"] == FAILED]:
        raise TabencError("\n".join([f"these checks failed; {out} has the details", *failed]))
    if late := [result["name"] for result in results if result.get("reason") == OUT_OF_TIME]:
        raise TabencError(
            f"time ran out before these checks ended: {'; '.join(late)}. Run the self-test again: "
            "what it has compiled is kept, so it will get further"
        )


@bench.command()
def attention(
    mask: Annotated[
        list[str] | None, typer.Option(help="A mask; may be repeated. Default: M1 to M6.")
    ] = None,
    tokens: Annotated[
        list[int] | None,
        typer.Option(
            help="A length; may be repeated. Default: 2,048 to 16,384, or on a CPU 512 to 2,048."
        ),
    ] = None,
    implementation: Annotated[
        list[str] | None,
        typer.Option(
            help="sdpa, flash, flex, tabenc or tabenc-sparse; may be repeated. "
            "Default: those that apply to the device and the options."
        ),
    ] = None,
    batch_size: Annotated[
        list[int] | None,
        typer.Option(min=1, max=1024, help="Tables in the batch; may be repeated. Default: 1."),
    ] = None,
    heads: Annotated[int, typer.Option(min=1, max=64, help="Attention heads.")] = 12,
    width: Annotated[int, typer.Option(min=8, max=128, help="The width of a head.")] = 64,
    bias: Annotated[bool, typer.Option("--bias", help="Add B1's bias, and its gradient.")] = False,
    match: Annotated[bool, typer.Option("--match", help="Add BMATCH's bias instead.")] = False,
    dropout: Annotated[float, typer.Option(help="Attention dropout.")] = 0.0,
    columns: Annotated[
        int, typer.Option(min=1, max=15, help="Of the table. With 1, a column mask hides little.")
    ] = 8,
    inference: Annotated[
        bool, typer.Option("--inference", help="Only forward, with no gradients, as in decoding.")
    ] = False,
    device: OnDevice = "auto",
    out: Out = None,
) -> None:
    """Time one layer's attention, forward and backward.

    Each implementation is first checked against float64. The speed-up is over sdpa, which is
    PyTorch's attention with a dense mask. flash has no mask at all.

    Example: tabenc bench attention --mask M3 --tokens 2048
    """
    from tabenc.benchmark.attention import benchmark_attention

    choices = mask or (), tokens or (), implementation or (), batch_size or ()
    shape = heads, width, bias, dropout
    _report(benchmark_attention(*choices, *shape, device, columns, inference, match), out)


@bench.command()
def train(
    backbone: Annotated[str, typer.Option(help="A model's name or folder.")] = "facebook/bart-base",
    batch_size: Annotated[int, typer.Option(min=1, help="Examples in a step.")] = 8,
    encoding: Annotated[str, typer.Option(help="The encoding to train.")] = "T2-M3-TPE-B1-E1",
    steps: Annotated[
        int | None, typer.Option(min=1, help="Steps to time. The default suits the device.")
    ] = None,
    lora: Annotated[
        int | None, typer.Option(min=1, metavar="RANK", help="Train adapters of this rank.")
    ] = None,
    device: OnDevice = "auto",
    out: Out = None,
) -> None:
    """Time a training step, data loading included, beside stock Transformers.

    Example: tabenc bench train --batch-size 8 --steps 20
    """
    from tabenc.benchmark.train import benchmark_training

    _report(benchmark_training(backbone, batch_size, encoding, steps, device, lora), out)


def _report(rows: Iterable[dict[str, Any]], out: Path | None) -> None:
    """Print each row as it comes, so that an interrupted benchmark shows what it has measured."""
    text, writer = io.StringIO(), None
    for row in rows:
        printed = len(text.getvalue())
        if writer is None:
            writer = csv.DictWriter(text, list(row), lineterminator="\n")
            writer.writeheader()
        writer.writerow({key: _rounded(value) for key, value in row.items()})
        print(text.getvalue()[printed:], end="", flush=True)
    if out is not None:
        write_text(out, text.getvalue())


def _rounded(value: Any) -> Any:
    return float(f"{value:.4g}") if isinstance(value, float) else guarded(value)
