# Every rule of a study, and the files that `all` asks for.


report: "../report/study.rst"


include: "plan.smk"
include: "common.smk"
include: "slurm.smk"
include: "start.smk"
include: "select.smk"
include: "data.smk"
include: "runs.smk"
include: "selftest.smk"
include: "results.smk"
include: "benchmark.smk"


TARGETS = [folder.scores, folder.anova, folder.report, FIGURES, SELECTED, rules.drop_weights.output]
