"""Commands for one model."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option

from tabenc.cli.data import Extensions, load_extensions
from tabenc.core.errors import TabencError

app = typer.Typer()


Overflow = Literal["error", "drop_rows"]
EncodingName = Annotated[
    str, Argument(metavar="ENCODING", help="As in T2-M3-TPE-B1-E1, or a published model: TAPAS.")
]
ModelFolder = Annotated[Path, Argument(metavar="MODEL", help="The model/ folder of a run.")]
TableFile = Annotated[
    Path, Argument(metavar="TABLE", help="A CSV, TSV, Markdown, XLSX, Parquet or JSON file.")
]
Sheet = Annotated[str | None, Option(help="The table's sheet, in a workbook that has several.")]
OnDevice = Annotated[Literal["auto", "cpu", "gpu"], Option(help="auto: a GPU if there is one.")]
Kernel = Annotated[
    Literal["auto", "dense", "sparse"], Option(help="sparse needs the least memory on long inputs.")
]
Beams = Annotated[
    int | None, Option(min=1, max=64, help="Of the beam search. Unset: 5, or 1 with no training.")
]
Columns = Annotated[
    list[str] | None,
    Option("--column", metavar="NAME=TEXT", help="Fill a slot of the prompt, such as caption."),
]
MaxTokens = Annotated[int | None, Option(min=8, help="The longest input. Unset: as in training.")]
Backbone = Annotated[
    str | None, Option(help="Where the backbone of a model with adapters is, if it has moved.")
]


def _named(columns: list[str] | None) -> dict[str, str]:
    if unnamed := [one for one in columns or () if "=" not in one]:
        raise TabencError(f"--column {unnamed[0]!r}: write it as in caption=Harbours")
    return dict(one.split("=", 1) for one in columns or ())


@app.command()
def encode(
    encoding: EncodingName,
    table: TableFile,
    question: str,
    sheet: Sheet = None,
    tokenizer: Annotated[
        str,
        Option(
            help="A hub name, a folder, or `words`, which needs no download. "
            "That of a decoder-only model gives its prompt."
        ),
    ] = "facebook/bart-base",
    settings: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="As in recipe.steps=0; repeatable."),
    ] = None,
    columns: Columns = None,
    text: Annotated[bool, Option("--text", help="Print the prompt as the model gets it.")] = False,
    as_json: Annotated[
        bool, Option("--json", help="Print JSON, with every pair of tokens.")
    ] = False,
    extensions: Extensions = None,
) -> None:
    """Show what a model is given: its tokens, their coordinates, the mask and the relations.

    Example: tabenc encode T2-M3-TPE-B1-E1 table.csv "who won?" --tokenizer words
    """
    from tabenc.core.table import Example
    from tabenc.data.tables import read_table
    from tabenc.encoding.grid import Encoding
    from tabenc.inference.show import as_text, given, prompt

    if text and as_json:
        raise TabencError("choose --text or --json")
    load_extensions(extensions)
    parsed = Encoding.parse(encoding)
    example = Example("shown", read_table(table, sheet), question, [], None, _named(columns))
    if text:
        print(prompt(parsed, example, tokenizer, settings or ()))
        return
    shown = given(parsed, example, tokenizer, settings or ())
    print(json.dumps(shown, ensure_ascii=False) if as_json else as_text(shown))


@app.command()
def train(
    encoding: EncodingName,
    out: Annotated[Path, Option(help="The run's folder. An interrupted run goes on from it.")],
    configfile: Annotated[
        Path | None, Option(help="Take the settings from here. Unset: the paper's synthetic run.")
    ] = None,
    experiment: Annotated[str | None, Option(help="Which of that config's experiments.")] = None,
    train_file: Annotated[Path | None, Option("--train", help="An EXAMPLES file to learn.")] = None,
    validation: Annotated[Path | None, Option(help="An EXAMPLES file to validate on.")] = None,
    seed: Annotated[int, Option(min=0)] = 0,
    settings: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="As in recipe.steps=1000; repeatable."),
    ] = None,
    device: OnDevice = "auto",
    replace: Annotated[bool, Option("--replace", help="Delete another run in --out.")] = False,
    extensions: Extensions = None,
) -> None:
    """Train one run, with no Snakemake, and print the folder of its best model.

    Example: tabenc train TAPAS --set recipe.steps=1000 --out runs/tapas
    """
    from tabenc.pipeline.commands import single

    if train_file and not validation:
        raise TabencError("--train needs --validation, the examples that pick the best checkpoint")
    files = {"train": train_file, "validation": validation}
    changes: dict[str, Any] = {"data": {key: str(path) for key, path in files.items() if path}}
    named = [f"extensions={json.dumps(list(map(str, extensions)))}"] if extensions else []
    plan, run = single.one_run(
        encoding, seed, out, configfile, experiment, changes, named + (settings or []), device
    )
    record = single.train(plan, run, replace)
    if record["status"] == "diverged":
        raise TabencError(
            f"the run diverged by step {record['steps']:,}, as {out / 'run.json'} records; "
            "try a lower recipe.learning_rate"
        )
    print(out / "model")


@app.command()
def evaluate(
    model: ModelFolder,
    examples: Annotated[Path, Argument(help="An EXAMPLES file.")],
    out: Annotated[Path, Option(help="The PREDICTIONS file to write.")],
    beams: Beams = None,
    max_tokens: MaxTokens = None,
    overflow: Annotated[
        Overflow | None, Option(help="For a longer input. Unset: as in training.")
    ] = None,
    device: OnDevice = "auto",
    attention: Kernel = "auto",
    backbone: Backbone = None,
    extensions: Extensions = None,
) -> None:
    """Make a prediction for every example. `tabenc score` then judges them.

    Example: tabenc evaluate runs/tapas/model test.jsonl --out predictions.jsonl
    """
    from tabenc.data.examples import read_examples

    if out.exists() and examples.exists() and out.samefile(examples):
        raise TabencError(f"--out would overwrite {examples}; name another file")
    load_extensions(extensions)
    read = read_examples(examples)  # a mistake shows before torch has been imported

    from tabenc.config.execution import Execution
    from tabenc.inference.evaluate import evaluate
    from tabenc.models import model_io
    from tabenc.models.device import open_device

    given = {"max_tokens": max_tokens, "overflow": overflow, "backbone": backbone}
    loaded = model_io.load(model, **{key: value for key, value in given.items() if value})
    loaded.run_as(Execution(attention=attention))
    evaluate(loaded.to(open_device(device)), read, out, beams or loaded.usual_beams)


@app.command()
def ask(
    model: ModelFolder,
    table: TableFile,
    question: str,
    sheet: Sheet = None,
    columns: Columns = None,
    beams: Beams = None,
    max_tokens: MaxTokens = None,
    overflow: Annotated[Overflow, Option(help="For a longer input.")] = "error",
    device: OnDevice = "auto",
    attention: Kernel = "auto",
    backbone: Backbone = None,
    extensions: Extensions = None,
    as_json: Annotated[
        bool, Option("--json", help="Print JSON. A model that selects adds its cells.")
    ] = False,
    show: Annotated[
        bool, Option("--show", help="First print the table, with the selected cells marked.")
    ] = False,
) -> None:
    """Answer a question about a table, one answer to a line.

    Example: tabenc ask runs/tapas/model table.csv "SELECT C1 FROM w WHERE C0 = 7"
    """
    from tabenc import load
    from tabenc.data.tables import read_table
    from tabenc.inference.marked import marked_table

    if show and as_json:
        raise TabencError("choose --show or --json, which also gives the cells")
    load_extensions(extensions)
    read = read_table(table, sheet)  # a mistake shows before torch has been imported
    loaded = load(
        model,
        device=device,
        max_tokens=max_tokens,
        overflow=overflow,
        attention=attention,
        backbone=backbone,
    )
    selected = loaded.select(read, question) if show or loaded.selects else None
    options: dict[str, Any] = {"beams": beams, "columns": _named(columns)}
    answers = selected["answers"] if selected else loaded.ask(read, question, **options)
    if selected and show:
        print(marked_table(read, selected))
    for line in [json.dumps(selected or answers, ensure_ascii=False)] if as_json else answers:
        print(line)
