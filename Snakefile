# The study of config.yaml, or of the file that --configfile names. See docs/architecture.md.

from snakemake.utils import min_version

min_version("9.27")


report: "workflow/report/study.rst"


include: "workflow/rules/frozen.smk"


# Snakemake would merge a preset into this file, and so into the paper's experiments.
if not workflow.config_settings.configfiles and not frozen:

    configfile: "config.yaml"


include: "workflow/rules/plan.smk"
include: "workflow/rules/common.smk"
include: "workflow/rules/start.smk"
include: "workflow/rules/select.smk"
include: "workflow/rules/data.smk"
include: "workflow/rules/runs.smk"
include: "workflow/rules/selftest.smk"
include: "workflow/rules/results.smk"
include: "workflow/rules/benchmark.smk"


if frozen:
    follow_the_profile()


rule all:
    default_target: True
    input:
        folder.scores,
        folder.anova,
        folder.report,
        FIGURES,
        SELECTED,
        rules.drop_weights.output,
