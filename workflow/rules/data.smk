# Before any training, on the machine that has a network: download, generate and check.


rule download:
    input:
        needs("download"),
    output:
        stamp("download", "{dataset}"),
    log:
        folder.home / "logs/download/{dataset}.log",
    localrule: True
    conda:
        CONDA_ENV
    params:
        launch=launch,
    shell:
        "sh {params.launch:q} download {log:q} {wildcards.dataset}"


# Write one split of an experiment as an EXAMPLES file.
rule generate:
    input:
        archive_of,
        needs("generate"),
    output:
        stamp("generate", "{experiment}", "{split}"),
        folder.examples("{experiment}", "{split}"),
    log:
        folder.home / "logs/generate/{experiment}/{split}.log",
    localrule: True
    conda:
        CONDA_ENV
    params:
        launch=launch,
    shell:
        "sh {params.launch:q} generate {log:q} {wildcards.experiment} {wildcards.split}"


# Fetch the backbone, and read every example as the models will.
rule check:
    input:
        splits_of,
        needs("check"),
    output:
        stamp("check", "{experiment}"),
    log:
        folder.home / "logs/check/{experiment}.log",
    localrule: True
    conda:
        CONDA_ENV
    params:
        launch=launch,
    shell:
        "sh {params.launch:q} check {log:q} {wildcards.experiment}"


# No run starts until the data of every experiment has passed its check.
rule ready:
    input:
        [stamp("check", experiment) for experiment in study.experiments],
    output:
        touch(READY),
    localrule: True
