"""The `tabenc` command. A command imports what it needs when it runs, so that help is instant."""

import logging
import sys

import typer

from tabenc.cli import analysis, bench, data, init, model, pipeline
from tabenc.core.errors import exit_on_error

app = typer.Typer(
    help="How should a table be encoded for a transformer?",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for group in (data, model, analysis, init, pipeline, bench):
    app.add_typer(group.app)


def main() -> None:
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    logging.basicConfig(format="%(message)s")
    logging.getLogger("tabenc").setLevel(logging.INFO)
    with exit_on_error():
        app(prog_name="tabenc")
