"""Commands for examples and their scores."""

import json
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from tabenc.core.errors import TabencError

app = typer.Typer()

Extensions = Annotated[
    list[Path] | None,
    Option(metavar="FILE", help="A Python file of your own levels, templates or metrics."),
]


def load_extensions(paths: list[Path] | None) -> None:
    if paths:
        from tabenc.plugins import load

        load(paths)


@app.command()
def generate(
    name: Annotated[
        str,
        Argument(
            metavar="SET",
            help="train, validation, in_domain, structure, consistency, compositional, "
            "mixability, missing or decoys.",
        ),
    ],
    n: Annotated[int, Option(help="The number of examples.")],
    out: Annotated[Path, Option(help="The EXAMPLES file to write: .jsonl or .jsonl.gz.")],
    seed: Annotated[int, Option(help="Another seed gives other examples.")] = 0,
    similarity: Annotated[
        float | None, Option(help="S, from 0 to 1. Unset: 1 for mixability, otherwise 0.")
    ] = None,
    shuffle: Annotated[
        str | None, Option(help="rows or columns: the same questions on reordered tables.")
    ] = None,
    template: Annotated[
        list[str] | None, Option(help="Use this query template instead of the set's. Repeatable.")
    ] = None,
    extensions: Extensions = None,
) -> None:
    """Write synthetic tables, SQL queries and SQLite's answers.

    Example: tabenc generate structure --n 1000 --out structure.jsonl
    """
    from tqdm import tqdm

    from tabenc.config.sources import Synthetic
    from tabenc.data.examples import write_examples
    from tabenc.data.synthetic import Generator

    given = {"synthetic": name, "n": n, "seed": seed, "similarity": similarity, "shuffle": shuffle}
    load_extensions(extensions)
    generator = Generator(Synthetic.check(given | {"templates": template or None}, "generate"))
    write_examples(out, tqdm(generator, total=n, unit=" examples", delay=2, disable=None))


@app.command()
def convert(
    dataset: Annotated[str, Argument(metavar="wikisql|wtq")],
    location: Annotated[
        str,
        Argument(metavar="ARCHIVE_OR_FOLDER", help="The release: an archive, a folder or a URL."),
    ],
    out: Annotated[Path, Option(help="The folder for train, dev and test.jsonl.")],
    sha256: Annotated[str | None, Option(help="Refuse an archive with another checksum.")] = None,
) -> None:
    """Turn WikiSQL or WikiTableQuestions into EXAMPLES files.

    The archive's checksum is recorded in source.json, beside them.

    Example: tabenc convert wikisql data.tar.bz2 --out wikisql
    """
    from tabenc.config.sources import Archive
    from tabenc.data.datasets import convert

    archive = Archive.check({"location": location, "sha256": sha256}, "convert")
    for split, count in convert.convert(dataset.lower(), archive, out).items():
        print(f"{out / split}.jsonl: {count:,} examples")


@app.command()
def score(
    examples: Annotated[Path, Argument(help="An EXAMPLES file.")],
    predictions: Annotated[Path, Argument(help="A PREDICTIONS file, one line for each example.")],
    metric: Annotated[str, Option(help="multiset, set, wtq, f1, or an extension's.")] = "multiset",
    as_json: Annotated[bool, Option("--json", help="Print one JSON object.")] = False,
    validation: Annotated[
        Path | None, Option(help="An EXAMPLES file like training's, for its commonest answer.")
    ] = None,
    extensions: Extensions = None,
) -> None:
    """Print the accuracy of predictions in percent, beside rules that do not do the task.

    Example: tabenc score test.jsonl predictions.jsonl --metric set
    """
    from tabenc.data.examples import read_examples
    from tabenc.data.predictions import read_predictions
    from tabenc.data.synthetic import limit_baseline
    from tabenc.data.synthetic.baseline import limits_after_where
    from tabenc.scoring.metrics import METRICS, pair
    from tabenc.scoring.shortcuts import Shortcuts, rules_for

    load_extensions(extensions)
    if metric not in METRICS:
        raise TabencError(f"--metric: unknown metric {metric!r}; choose from {', '.join(METRICS)}")
    gold = read_examples(examples)
    pairs = pair(gold, read_predictions(predictions), predictions)
    verdicts = [not found.unread and METRICS[metric](one, found.prediction) for one, found in pairs]
    seen = read_examples(validation) if validation else []
    rules = rules_for(gold, seen, lambda: limits_after_where(seen))
    shortcuts = Shortcuts.of(gold, rules, METRICS[metric])
    correct, beside = sum(verdicts), shortcuts.beside(verdicts)
    shortened = sum(found.dropped_rows > 0 for _, found in pairs)
    unread = sum(found.unread for _, found in pairs)
    accuracy, baseline = 100 * correct / len(gold), limit_baseline(gold, METRICS[metric])
    if as_json:
        result: dict[str, object] = {
            "accuracy": accuracy,
            "n": len(gold),
            "correct": correct,
            "metric": metric,
        }
        result |= {"shortened": shortened, "limit_baseline": baseline}
        print(json.dumps(result | beside | {"unread": unread}))
        return
    print(f"accuracy: {accuracy:.2f}% ({round(correct, 1)} of {len(gold)}, {metric})")
    if shortcuts.best:
        print(f"shortcut: {beside['shortcut']:.2f}% ({shortcuts.best})")
    else:
        print("shortcut: none applies; --validation adds the commonest answer")
    if beside["hard_n"]:
        print(f"on the {beside['hard_n']} hard examples: {beside['hard_accuracy']:.2f}%")
    print(f"shortened inputs: {shortened}")
    if unread:
        print(f"answers that could not be read: {unread}")
    if baseline is not None:
        print(f"a solver that ignores LIMIT after WHERE: {baseline:.2f}%")
