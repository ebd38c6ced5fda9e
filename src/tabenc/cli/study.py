"""Commands for a whole study. They find it as Snakemake does, and start no job."""

import shlex
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

if TYPE_CHECKING:
    from tabenc.pipeline.plan import Plan

app = typer.Typer()

ConfigFiles = Annotated[
    list[Path] | None, Option("--configfile", help="The study's config. Unset: config.yaml.")
]
Settings = Annotated[
    list[str] | None,
    Option("--config", metavar="KEY=VALUE", help="What Snakemake's --config is given; repeatable."),
]


def _plan(files: list[Path] | None, settings: list[str] | None) -> "Plan":
    from tabenc.config.load import DEFAULT, read_config
    from tabenc.pipeline.plan import Plan

    return Plan.make(read_config(files or [], settings or []), files[0] if files else DEFAULT)


@app.command()
def init(folder: Path) -> None:
    """Make a folder for a study: the workflow, the config, the presets and the Slurm profile.

    Example: tabenc init my-study
    """
    from tabenc.pipeline.template import copy_template

    copy_template(folder)
    print(f"cd {shlex.quote(str(folder))} && snakemake --configfile presets/quick.yaml --cores all")


@app.command()
def status(
    configfile: ConfigFiles = None,
    config: Settings = None,
    every: Annotated[
        bool, Option("--all", help="List the runs that need no attention too.")
    ] = False,
) -> None:
    """Show which runs are done, running, waiting and failed.

    Example: tabenc status --configfile presets/quick.yaml
    """
    from tabenc.pipeline.status import STATES, statuses

    plan = _plan(configfile, config)
    found = statuses(plan)
    width = max(len(str(one.run)) for one in found)
    for one in sorted(found, key=lambda one: STATES.index(one.state)):
        if every or one.detail:
            print(f"{one.state:9} {one.run!s:{width}}  {one.detail}".rstrip())
    counts = Counter(one.state for one in found)
    print(f"{plan.folder.name}: " + ", ".join(f"{counts[state]} {state}" for state in STATES))


@app.command()
def plan(configfile: ConfigFiles = None, config: Settings = None) -> None:
    """Estimate the runs, hours and disk that a study still needs.

    Example: tabenc plan --config device=cpu
    """
    from tabenc.pipeline.estimate import describe

    print(describe(_plan(configfile, config)))


@app.command()
def accept(
    configfile: ConfigFiles = None,
    config: Settings = None,
    reason: Annotated[str, Option(help="Why the edit changes no result.")] = "",
) -> None:
    """Keep the existing runs after an edit of the code, and record that in each run.json.

    Example: tabenc accept --reason "renamed a variable"
    """
    from tabenc.pipeline.accept import accept

    outcomes = accept(_plan(configfile, config), reason)
    for outcome, count in outcomes.items():
        print(f"{count} run{'s' * (count > 1)} {outcome}")
    if not outcomes:
        print("no run is out of date")


@app.command()
def report(configfile: ConfigFiles = None, config: Settings = None) -> None:
    """Write a report of the runs finished so far, which lists what is missing.

    Example: tabenc report --configfile presets/small.yaml
    """
    from tabenc.pipeline.results import report_so_far

    print(report_so_far(_plan(configfile, config)))
