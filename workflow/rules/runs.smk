# The two jobs of each run, which ask for a GPU, and the dropping of weights.

GPUS = 0 if study.device == "cpu" else 1


# A profile's `resources: {runtime: …}` then limits each job, and is no pool that all jobs share.
resource_scopes:
    runtime="local",


# Checkpoints and the model are not declared: Snakemake deletes the outputs of a job that fails.
rule train:
    input:
        needs("train"),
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
        "exec sh {params.launch:q} train {log:q} "
        "{wildcards.experiment}/{wildcards.encoding}/seed{wildcards.seed}"


# One job for all test sets; it decodes only those whose predictions are not current.
rule evaluate:
    input:
        needs("evaluate"),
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
        "exec sh {params.launch:q} evaluate {log:q} "
        "{wildcards.experiment}/{wildcards.encoding}/seed{wildcards.seed}"


# Of the runs that were tested before `keep_weights` was narrowed.
rule drop_weights:
    input:
        needs("drop_weights"),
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
        "sh {params.launch:q} drop_weights {log:q}"
