# The inputs and resources of the rules.

from tabenc.config.experiment import RunId
from tabenc.pipeline.schedule import growth, minutes
from tabenc.pipeline.start import TRIGGER
from tabenc.pipeline.state import stamp_path, step_change
from tabenc.pipeline.weights import weights_to_drop


def stamp(*step):
    return str(stamp_path(plan, *step))


def run_of(wildcards):
    return RunId.parse(RUN.format_map(wildcards))


def when(due, *gates):
    """An input that is newer than every output, and that counts only if the job is due.

    The library decides that from contents, so times, comments and `.snakemake/` do not matter.
    The job waits for its gates. They too count if it is due: Snakemake never looks at the other
    inputs of a job that follows one that will run, even when the link between them is ancient.
    """
    return [path if due else ancient(path) for path in (TRIGGER, *gates)]


def when_changed(stage, *gates):
    return lambda wildcards: when(step_change(plan, stage, *wildcards), *gates)


def launch(wildcards, input):
    """Snakemake reruns nothing for the change of a parameter whose function takes `input`."""
    return copy / freeze.LAUNCH


def growing(amount):
    return lambda wildcards, attempt: round(amount * growth(attempt))


def archive_of(wildcards):
    source = study.experiments[wildcards.experiment].data.splits[wildcards.split]
    return [stamp("download", dataset)] if (dataset := plan.downloaded(source)) else []


def splits_of(wildcards):
    splits = study.experiments[wildcards.experiment].data.splits
    return [stamp("generate", wildcards.experiment, split) for split in splits]


def parent_of(wildcards):
    parent = study.parent(run_of(wildcards))
    return [folder.run(parent) / "run.json"] if parent else []


def memory(wildcards, attempt):
    return round(schedule.cost(run_of(wildcards)).memory_mb * growth(attempt))


def time_limit(stage):
    def limit(wildcards, attempt):
        run = run_of(wildcards)
        schedule.note_submission(stage, run)
        return minutes(getattr(schedule.cost(run), f"{stage}_seconds"), attempt)

    return limit


def evaluations_of(wildcards):
    return [folder.run(run) / "evaluation.json" for run in study.runs(wildcards.experiment)]


def published(item, path):
    """For `snakemake --report`."""
    return report(
        path,
        caption=str(item.caption_file(folder).resolve()),
        category=item.category,
        labels={"item": item.title, "paper": item.paper, "format": path.suffix[1:]},
    )
