# The jobs of a model behind a server. They have rules of their own, so that what a profile gives
# `train` and `evaluate`, such as a GPU's partition, is not asked for.

import re

SERVED = [name for name, experiment in study.experiments.items() if experiment.model.server]


if SERVED:

    ruleorder: write_prompt > train
    ruleorder: ask_server > evaluate

    rule write_prompt:
        input:
            when_due("train", READY),
        output:
            folder.run(RUN) / "run.json",
        log:
            folder.log(RUN, "train"),
        wildcard_constraints:
            experiment="|".join(map(re.escape, SERVED)),
        localrule: True
        conda:
            CONDA_ENV
        params:
            launch=launch,
        shell:
            "exec sh {params.launch:q} scripts/train.py {log:q} "
            "{wildcards.experiment}/{wildcards.encoding}/seed{wildcards.seed}"

    rule ask_server:
        input:
            ancient(trained_run),
            when_due("evaluate", READY),
        output:
            folder.run(RUN) / "evaluation.json",
        log:
            folder.log(RUN, "evaluate"),
        wildcard_constraints:
            experiment="|".join(map(re.escape, SERVED)),
        conda:
            CONDA_ENV
        resources:
            runtime=time_limit("evaluate"),
        params:
            launch=launch,
        shell:
            "exec sh {params.launch:q} scripts/evaluate.py {log:q} "
            "{wildcards.experiment}/{wildcards.encoding}/seed{wildcards.seed}"
