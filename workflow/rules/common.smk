# The paths, parameters and resources that the rules share.

from snakemake.io import strip_wildcard_constraints

from tabenc.config.experiment import RunId
from tabenc.figures import catalogue
from tabenc.pipeline.estimates.costs import cost, growth, minutes


def stamp(*step):
    return str(folder.stamp(*step))


def run_of(wildcards):
    return RunId.parse(RUN.format_map(wildcards))


def launch(wildcards, input):
    """The script that starts a job from the frozen library."""
    # It takes `input` since Snakemake reruns nothing for the change of such a parameter.
    return copy.launcher


def growing(amount):
    return lambda wildcards, attempt: round(amount * growth(attempt))


def cost_of(wildcards):
    return cost(state, run_of(wildcards))


def memory(wildcards, attempt):
    return round(cost_of(wildcards).memory_mb * growth(attempt))


def time_limit(stage):
    def limit(wildcards, attempt):
        return minutes(getattr(cost_of(wildcards), f"{stage}_seconds"), attempt)

    return limit


def published(item, path):
    """The path, marked with its caption and labels for `snakemake --report`."""
    return report(
        path,
        caption=str(item.caption_file(folder).resolve()),
        category=item.category,
        labels={"item": item.title, "paper": item.paper, "format": path.suffix[1:]},
    )


def stems(kind):
    """A pattern that matches the stem of any figure, or of any table."""
    return "|".join(item.stem for item in catalogue.ITEMS if item.kind == kind)


def rules_from(name):
    """The rules that a `use rule` has made of this one: it may be renamed, changed or left out."""

    def outputs(rule):
        return [strip_wildcard_constraints(str(path)) for path in rule.output]

    first_output = outputs(getattr(rules, name).rule)[0]
    return [rule for rule in workflow.rules if first_output in outputs(rule)]
