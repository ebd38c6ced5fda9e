# Before any training, on the machine that has a network: download, generate and check.


rule download:
    input:
        when_due("download"),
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
        "sh {params.launch:q} scripts/download.py {log:q} {wildcards.dataset}"


# Write one split of an experiment as an EXAMPLES file.
rule generate:
    input:
        ancient(archive_of),
        when_due("generate"),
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
        "sh {params.launch:q} scripts/generate.py {log:q} {wildcards.experiment} {wildcards.split}"


# Fetch the backbone, and read every example as the models will.
rule check:
    input:
        ancient(splits_of),
        when_due("check"),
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
        "sh {params.launch:q} scripts/check.py {log:q} {wildcards.experiment}"


# No run starts until the data of every experiment has passed its check.
rule ready:
    input:
        ancient([stamp("check", experiment) for experiment in study.experiments]),
        when_due("ready"),
    output:
        touch(READY),
    localrule: True
