"""The command that makes a folder for a study."""

import shlex
import sys
from pathlib import Path

import typer

app = typer.Typer()


@app.command()
def init(folder: Path) -> None:
    """Make a folder for a study: a Snakefile, the config, the presets and the profiles.

    Any of these that the folder has already are left as they are.

    Example: tabenc init my-study
    """
    from tabenc.pipeline.commands.init import init

    for file in init(folder):
        print(f"kept {file}", file=sys.stderr)
    print(f"cd {shlex.quote(str(folder))} && snakemake --configfile presets/quick.yaml --cores all")
