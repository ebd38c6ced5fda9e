# Run on request, by `snakemake benchmarks`. The next report then has Figure 3's speed-up.


rule benchmarks:
    input:
        folder.benchmarks / "attention.csv",
        folder.benchmarks / "train.csv",


rule bench:
    output:
        folder.benchmarks / "{subject,attention|train}.csv",
    log:
        folder.home / "logs/bench/{subject}.log",
    conda:
        CONDA_ENV
    threads: workflow.resource_settings.cores or 4  # a timing needs the machine to itself
    resources:
        gpu=GPUS,
        mem_mb=unless_forbidden(growing(16000)),
        runtime=growing(60),
    params:
        launch=launch,
    shell:
        "sh {params.launch:q} scripts/bench.py {log:q} {wildcards.subject} {output:q}"
