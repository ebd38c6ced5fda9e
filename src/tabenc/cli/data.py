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
    reading: Annotated[
        str | None,
        Option(help="Read each line's `text` anew, by the rule built_in or an extension's."),
    ] = None,
    validation: Annotated[
        Path | None,
        Option(help="Examples like training's, to tell which shortcuts a model could learn."),
    ] = None,
    extensions: Extensions = None,
) -> None:
    """Print the accuracy of predictions in percent, beside rules that do not do the task.

    Example: tabenc score test.jsonl predictions.jsonl --metric set
    """
    import numpy as np

    from tabenc.analysis.baselines import of_one_system
    from tabenc.data.examples import read_examples
    from tabenc.data.predictions import read_predictions
    from tabenc.data.synthetic import limit_baseline
    from tabenc.scoring.constant import answer_labels
    from tabenc.scoring.leaks import table_numbers
    from tabenc.scoring.metrics import METRICS, pair
    from tabenc.scoring.replies import read_again
    from tabenc.scoring.shortcuts import Shortcuts, guesses
    from tabenc.scoring.taught import Taught
    from tabenc.tokens.free_text import READINGS

    load_extensions(extensions)
    if metric not in METRICS:
        raise TabencError(f"--metric: unknown metric {metric!r}; choose from {', '.join(METRICS)}")
    if reading and reading not in READINGS:
        raise TabencError(f"--reading: unknown rule {reading!r}; choose from {', '.join(READINGS)}")
    gold = read_examples(examples)
    pairs = pair(gold, read_predictions(predictions), predictions)
    if reading:
        pairs = [(one, read_again(one, found, READINGS[reading])) for one, found in pairs]
    verdicts = [not found.unread and METRICS[metric](one, found.prediction) for one, found in pairs]
    seen = read_examples(validation) if validation else []
    shortcuts = Shortcuts.of(gold, guesses(gold, Taught(lambda: [seen])), METRICS[metric])
    by_label: dict[str, list[float]] = {}
    for label, verdict in zip(answer_labels(gold) or (), verdicts, strict=False):
        by_label.setdefault(label, []).append(verdict)
    labels = {
        label: {"accuracy": 100 * sum(own) / len(own), "n": len(own)}
        for label, own in by_label.items()
    }
    correct, beside = sum(verdicts), shortcuts.beside(verdicts)
    shortened = sum(found.dropped_rows > 0 for _, found in pairs)
    unread = sum(found.unread for _, found in pairs)
    accuracy, baseline = 100 * correct / len(gold), limit_baseline(gold, METRICS[metric])
    _, low, high = of_one_system(verdicts, np.array(table_numbers(gold))).values()
    if as_json:
        result: dict[str, object] = {
            "accuracy": accuracy,
            "low": low,
            "high": high,
            "n": len(gold),
            "correct": correct,
            "metric": metric,
        }
        result |= {"shortened": shortened, "limit_baseline": baseline}
        print(json.dumps(result | beside | {"unread": unread, "labels": labels}))
        return
    print(f"accuracy: {accuracy:.2f}% ({round(correct, 1)} of {len(gold)}, {metric})")
    print(f"95% interval, over examples: {low:.2f} to {high:.2f}")
    print(f"shortcut: {beside['shortcut']:.2f}% ({shortcuts.best})")
    for label, own in labels.items():
        print(f"on the {own['n']} examples whose answer is {label!r}: {own['accuracy']:.2f}%")
    if beside["hard_n"]:
        print(f"on the {beside['hard_n']} hard examples: {beside['hard_accuracy']:.2f}%")
    print(f"shortened inputs: {shortened}")
    if unread:
        print(f"answers that could not be read: {unread}")
    if baseline is not None:
        print(f"a solver that ignores LIMIT after WHERE: {baseline:.2f}%")
