"""Commands for a whole study. They find it as Snakemake does, and start no job."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option
from typer.core import TyperCommand

if TYPE_CHECKING:
    from tabenc.pipeline.plan import Plan

app = typer.Typer()

ConfigFiles = Annotated[
    list[Path] | None,
    Option("--configfile", metavar="FILE...", help="The study's config. Unset: config.yaml."),
]
Settings = Annotated[
    list[str] | None,
    Option("--config", metavar="KEY=VALUE...", help="What Snakemake's --config is given."),
]


class StudyCommand(TyperCommand):
    """A command whose --configfile and --config take several values each, as Snakemake's do."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        spelt_out: list[str] = []
        option = ""
        for word in args:
            if word.startswith("-"):
                option = word
            elif option in ("--configfile", "--config") and spelt_out[-1] != option:
                spelt_out.append(option)
            spelt_out.append(word)
        return super().parse_args(ctx, spelt_out)


def _plan(files: list[Path] | None, settings: list[str] | None) -> "Plan":
    from tabenc.config.load import DEFAULT, read_config
    from tabenc.pipeline.plan import Plan

    return Plan.make(read_config(files or [], settings or []), files[0] if files else DEFAULT)


@app.command(cls=StudyCommand)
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
    from tabenc.pipeline.commands.prune import readable, unwanted
    from tabenc.pipeline.commands.status import STATES, statuses
    from tabenc.pipeline.history import has_the_last_settings
    from tabenc.pipeline.start.notices import runs

    plan = _plan(configfile, config)
    found = statuses(plan)
    width = max(len(str(one.run)) for one in found)
    for one in sorted(found, key=lambda one: STATES.index(one.state)):
        if every or one.detail:
            print(f"{one.state:9} {one.run!s:{width}}  {one.detail}".rstrip())
    if old := unwanted(plan):
        when = "" if has_the_last_settings(plan) else "after a start with it, "
        print(
            f"The config no longer asks for {runs(len(old))} ({readable(sum(old.values()))}); "
            f"{when}`tabenc prune` deletes them."
        )
    counts = Counter(one.state for one in found)
    print(f"{plan.folder.name}: " + ", ".join(f"{counts[state]} {state}" for state in STATES))


@app.command(cls=StudyCommand)
def plan(
    configfile: ConfigFiles = None,
    config: Settings = None,
    jobs: Annotated[
        int | None, Option(min=1, help="Runs at one time. Unset: as in the Slurm profile.")
    ] = None,
) -> None:
    """Estimate the runs, hours and disk that a study still needs.

    Example: tabenc plan --config device=cpu
    """
    from tabenc.pipeline.commands.estimate import describe

    print(describe(_plan(configfile, config), jobs))


@app.command(cls=StudyCommand)
def accept(
    configfile: ConfigFiles = None,
    config: Settings = None,
    reason: Annotated[str, Option(help="Why the edit changes no result.")] = "",
) -> None:
    """Keep the existing runs after an edit of the code, and record that in each run.json.

    Example: tabenc accept --reason "renamed a variable"
    """
    from tabenc.pipeline.commands.accept import accept
    from tabenc.pipeline.start.notices import runs

    outcomes = accept(_plan(configfile, config), reason)
    for outcome, count in outcomes.items():
        print(f"{runs(count)} {outcome}")
    if not outcomes:
        print("no run is out of date")


@app.command(cls=StudyCommand)
def prune(
    configfile: ConfigFiles = None,
    config: Settings = None,
    dry_run: Annotated[bool, Option("--dry-run", "-n", help="List them, and delete none.")] = False,
) -> None:
    """Delete the runs that the config no longer asks for.

    Example: tabenc prune --dry-run
    """
    from tabenc.pipeline.commands.prune import (
        NOT_THE_LAST,
        prune,
        readable,
        unwanted,
    )
    from tabenc.pipeline.history import has_the_last_settings
    from tabenc.pipeline.start.notices import runs

    plan = _plan(configfile, config)
    old = unwanted(plan)
    if not dry_run:
        prune(plan, old)
    for folder, size in old.items():
        print(f"{readable(size):>10}  {folder}")
    verb = "would delete" if dry_run else "deleted"
    print(f"{verb} {runs(len(old))} ({readable(sum(old.values()))})")
    if old and not has_the_last_settings(plan):
        print(f"But {NOT_THE_LAST}")


@app.command(cls=StudyCommand)
def report(configfile: ConfigFiles = None, config: Settings = None) -> None:
    """Write a report of the runs finished so far, which lists what is missing.

    Example: tabenc report --configfile presets/small.yaml
    """
    from tabenc.pipeline.jobs.results import report_so_far

    print(report_so_far(_plan(configfile, config)))
