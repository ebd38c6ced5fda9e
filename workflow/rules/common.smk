# The inputs and resources of the rules.

from snakemake.io import strip_wildcard_constraints

from tabenc.config.experiment import RunId
from tabenc.pipeline.slurm.gpu_request import GpuRequest, single_request
from tabenc.pipeline.estimates.costs import cost, growth, minutes


def stamp(*step):
    return str(folder.stamp(*step))


def run_of(wildcards):
    return RunId.parse(RUN.format_map(wildcards))


def when_due(stage, *others):
    """An input function: if the job is due, this start's new file, and then the `others` too."""

    def inputs(wildcards):
        if frozen:  # the start has waited for them
            return []
        is_of_a_run = stage in ("train", "evaluate")
        job = (stage, run_of(wildcards)) if is_of_a_run else (stage, *wildcards)
        if job in schedule().due:
            return [SELECTED, *others, *(before_training() if stage == "train" else [])]
        return [SELECTED] if is_of_a_run and schedule().is_only_copied(*job) else []

    return inputs


def output_of(stage, run):
    """The output of a run's `train` or `evaluate` job, unless `select` puts it in place."""
    # With `--until`, Snakemake reaches `select` only through the jobs of the named rule.
    if frozen or (schedule().is_only_copied(stage, run) and not stops_at(stage, "train")):
        return []
    return [folder.run(run) / ("run.json" if stage == "train" else "evaluation.json")]


def parent_run(wildcards):
    parent = study.parent(run_of(wildcards))
    return output_of("train", parent) if parent else []


def trained_run(wildcards):
    return output_of("train", run_of(wildcards))


def evaluated_runs(wildcards):
    return [path for run in study.runs(wildcards.experiment) for path in output_of("evaluate", run)]


def prepare_slurm(wildcards):
    """No input. Asking for any job's inputs is what makes a start ready for Slurm."""
    if not frozen:
        schedule()
    return []


def launch(wildcards, input):
    """The script that starts a job from the frozen library."""
    # It takes `input` since Snakemake reruns nothing for the change of such a parameter.
    return copy.launcher


def growing(amount):
    return lambda wildcards, attempt: round(amount * growth(attempt))


def unless_forbidden(mem_mb):
    """A rule's memory, or none if the profile's default is 0: some sites refuse `--mem`."""
    defaults = workflow.resource_settings.default_resources
    return 0 if defaults and defaults.get("mem_mb") == 0 else mem_mb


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
    on_slurm = workflow.non_local_exec and controller.has_slurm() and study.execution.selftest
    return [REACHED] if on_slurm and rules_from("selftest") and rules_from("reach") else []


def set_slurm_resources():
    """Settle what the GPU's rules ask of Slurm. A compute node does so too, for its `srun`."""
    given = workflow.resource_settings.overwrite_resources
    # The self-test goes where training goes, so a profile need not know of it.
    for selftest, train in zip(rules_from("selftest"), rules_from("train")):
        for name, value in given.get(train.name, {}).items():
            sized_for_training = name in ("mem_mb", "runtime") and value != 0
            if not sized_for_training and name not in given.get(selftest.name, ()):
                selftest.resources[name] = value
    for name in ("train", "evaluate", "bench", "selftest"):
        for on_a_gpu in rules_from(name):
            ask_for_the_gpu_once(on_a_gpu)


def ask_for_the_gpu_once(on_a_gpu):
    """Replace the rule's resources that concern its GPU. A profile may give them as expressions."""
    given = [on_a_gpu.resources.get(name) for name in GpuRequest._fields]

    def resource(name):
        def value(wildcards, **of_the_job):
            values = (one.evaluate(wildcards, **of_the_job).value for one in given)
            return getattr(single_request(GpuRequest(*values)), name)

        return value

    for name in GpuRequest._fields:
        on_a_gpu.resources[name] = resource(name)
