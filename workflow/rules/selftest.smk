# On Slurm, no run is submitted until two short jobs have passed: one on each kind of node.


rule selftest:
    input:
        [] if frozen else READY,
    output:
        TESTED,
    log:
        folder.home / "logs/selftest.log",
    retries: 0
    conda:
        CONDA_ENV
    threads: study.execution.threads
    resources:
        **placed_like(
            "train",
            gpu=GPUS,
            mem_mb=unless_forbidden(12000 if GPUS else 4000),
            runtime=15,
        ),
    params:
        launch=launch,
    shell:
        "sh {params.launch:q} scripts/selftest.py {log:q} {output:q}"


# The partition of scoring and of the report, which would otherwise fail only at the end.
rule reach:
    input:
        [] if frozen else TESTED,
    output:
        REACHED,
    log:
        folder.home / "logs/reach.log",
    retries: 0
    conda:
        CONDA_ENV
    resources:
        runtime=5,
    shell:
        "uname -n > {output:q} 2> {log:q}"
