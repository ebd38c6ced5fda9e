# Every rule of a study, and the files that `all` asks for.
#
# Contents decide what is due, and never times. So the files that a job reads are `ancient`, and
# `when_due` gives it a new input if tabenc finds its result missing. `launch` runs a script of
# workflow/scripts/ from the copy of the code that was frozen at the start.


report: "../report/study.rst"


include: "plan.smk"
include: "common.smk"
include: "inputs.smk"
include: "slurm.smk"
include: "start.smk"
include: "select.smk"
include: "data.smk"
include: "runs.smk"
include: "served.smk"
include: "selftest.smk"
include: "results.smk"
include: "benchmark.smk"


TARGETS = [
    folder.scores,
    folder.anova,
    folder.report,
    FIGURES,
    STARTED,
    rules.drop_weights.output,
]
