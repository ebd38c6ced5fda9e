# The two jobs of each run, which ask for a GPU, and the dropping of weights.

GPUS = 0 if study.device == "cpu" else 1


# A profile's `resources: {runtime: …}` then limits each job, and is no pool that all jobs share.
resource_scopes:
    runtime="local",


# Snakemake deletes the outputs of a job that starts or fails, so these two rules name only copies.
# The result itself, with its model, is under keys/ in the run's folder.
rule train:
    input:
        ancient(parent_run),
        when_due("train", READY),
    output:
        folder.run(RUN) / "run.json",
    log:
        folder.log(RUN, "train"),
    conda:
        CONDA_ENV
    threads: study.execution.threads
    resources:
        gpu=GPUS,
        mem_mb=unless_forbidden(memory),
        runtime=time_limit("train"),
    params:
        launch=launch,
    shell:
        "exec sh {params.launch:q} scripts/train.py {log:q} "
        "{wildcards.experiment}/{wildcards.encoding}/seed{wildcards.seed}"


# One job for all test sets; it decodes only those whose predictions are not current.
rule evaluate:
    input:
        ancient(trained_run),
        when_due("evaluate", READY),
    output:
        folder.run(RUN) / "evaluation.json",
    log:
        folder.log(RUN, "evaluate"),
    priority: 1  # so that a run is whole, and its weights can go, before the next one starts
    conda:
        CONDA_ENV
    threads: study.execution.threads
    resources:
        gpu=GPUS,
        mem_mb=unless_forbidden(memory),
        runtime=time_limit("evaluate"),
    params:
        launch=launch,
    shell:
        "exec sh {params.launch:q} scripts/evaluate.py {log:q} "
        "{wildcards.experiment}/{wildcards.encoding}/seed{wildcards.seed}"


# Of the runs that were tested before `keep_weights` was narrowed.
rule drop_weights:
    input:
        when_due("drop_weights"),
    output:
        touch(folder.state / "weights-dropped"),
    log:
        folder.home / "logs/drop_weights.log",
    localrule: True
    conda:
        CONDA_ENV
    params:
        launch=launch,
    shell:
        "sh {params.launch:q} scripts/drop_weights.py {log:q}"
