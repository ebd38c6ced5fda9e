# The inputs and resources of the rules.

from snakemake.io import strip_wildcard_constraints

from tabenc.config.experiment import RunId
from tabenc.pipeline.workflow.costs import cost, growth, minutes


def stamp(*step):
    return str(folder.stamp(*step))


def run_of(wildcards):
    return RunId.parse(RUN.format_map(wildcards))


def needs(stage):
    """An input function: the job's key file, and for a run what it is made from."""

    def inputs(wildcards):
        if frozen:  # the start has waited for them
            return []
        names = [run_of(wildcards)] if stage in ("train", "evaluate") else wildcards
        paths, done = job_inputs().inputs(stage, *names)
        return list(map(ancient, paths)) if done else paths

    return inputs


def launch(wildcards, input):
    """The script that starts a job from the frozen library."""
    # It takes `input` since Snakemake reruns nothing for the change of such a parameter.
    return copy.launcher


def growing(amount):
    return lambda wildcards, attempt: round(amount * growth(attempt))


def archive_of(wildcards):
    source = study.experiments[wildcards.experiment].data.splits[wildcards.split]
    return [stamp("download", dataset)] if (dataset := plan.downloaded(source)) else []


def splits_of(wildcards):
    splits = study.experiments[wildcards.experiment].data.splits
    return [stamp("generate", wildcards.experiment, split) for split in splits]


def cost_of(wildcards):
    return cost(state, run_of(wildcards))


def memory(wildcards, attempt):
    return round(cost_of(wildcards).memory_mb * growth(attempt))


def time_limit(stage):
    def limit(wildcards, attempt):
        return minutes(getattr(cost_of(wildcards), f"{stage}_seconds"), attempt)

    return limit


def evaluations_of(wildcards):
    return [] if frozen else job_inputs().evaluations(wildcards.experiment)


def published(item, path):
    """The path, marked with its caption and labels for `snakemake --report`."""
    return report(
        path,
        caption=str(item.caption_file(folder).resolve()),
        category=item.category,
        labels={"item": item.title, "paper": item.paper, "format": path.suffix[1:]},
    )


def rules_from(name):
    """The rules that a `use rule` has made of this one: it may be renamed, changed or left out."""

    def outputs(rule):
        return [strip_wildcard_constraints(str(path)) for path in rule.output]

    first_output = outputs(getattr(rules, name).rule)[0]
    return [rule for rule in workflow.rules if first_output in outputs(rule)]


def before_training():
    """The file that training waits for. An outer workflow may have left these rules out."""
    return [REACHED] if rules_from("selftest") and rules_from("reach") else []
