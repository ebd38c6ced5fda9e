"""Commands for the statistics."""

import logging
from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()
log = logging.getLogger(__name__)


@app.command()
def anova(
    scores: Annotated[
        Path, typer.Argument(metavar="SCORES", help="A CSV, XLSX or Parquet file, one run a row.")
    ],
    response: Annotated[str, typer.Option(help="The column to explain.")] = "accuracy",
    terms: Annotated[
        str, typer.Option(help="main, two_way, or a list such as PE,E,PE:E.")
    ] = "two_way",
    factors: Annotated[
        str | None,
        typer.Option(help="The factor columns. Unset: T,M,PE,B,E and what the study swept."),
    ] = None,
    experiment: Annotated[str | None, typer.Option(help="Use only this experiment.")] = None,
    test_set: Annotated[str | None, typer.Option(help="Use only this test set.")] = None,
    metric: Annotated[str | None, typer.Option(help="Use only this metric.")] = None,
) -> None:
    """Split the variance of scores among the factors (Type II ANOVA), as CSV.

    What the runs cannot estimate is left empty, with the reason on standard error.

    Example: tabenc anova results/quick/scores.csv --test-set in_domain --terms main
    """
    from tabenc.analysis import anova as variance
    from tabenc.analysis.scores_file import read_scores
    from tabenc.config.analysis import parse_terms
    from tabenc.scoring import scored_study

    named = {name.strip().lower(): name.strip() for name in (factors or "").split(",")}
    selection = {"experiment": experiment, "test_set": test_set, "metric": metric}
    runs = read_scores(scores, list(filter(None, named.values())), response, selection)
    columns = list(runs.columns[: runs.columns.get_loc(response)])
    table = variance.anova(runs, response, parse_terms(terms, columns), columns)
    counts = runs.groupby(columns).size()
    if counts.nunique() > 1:
        log.warning(
            "unbalanced: %d to %d runs for a combination of levels", counts.min(), counts.max()
        )
    for term, note in zip(table["term"], table["note"], strict=True):
        if note:
            log.warning("%s: %s", term, note)
    print(scored_study.as_csv(table[variance.COLUMNS], digits=10), end="")


@app.command()
def compare(
    first: Annotated[Path, typer.Argument(metavar="STUDY", help="As in results/quick, or quick.")],
    second: Annotated[Path, typer.Argument(metavar="STUDY")],
    as_csv: Annotated[bool, typer.Option("--csv", help="Print the runs as CSV.")] = False,
) -> None:
    """Set the runs that two studies share side by side, with the second's lead over the first.

    Example: tabenc compare results/short results/long
    """
    from tabenc.analysis.compare import as_text, side_by_side
    from tabenc.scoring import scored_study

    first, second = (
        "results" / one if not one.exists() and ("results" / one).is_dir() else one
        for one in (first, second)
    )
    found = side_by_side(first, second)
    if as_csv:
        print(scored_study.as_csv(found.runs, digits=10), end="")
    else:
        print(as_text(found, first, second))
