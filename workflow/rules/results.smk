# From predictions to the report. Every file here is made again whole, or not at all.

from tabenc.figures import catalogue

FIGURES = [path for item in catalogue.ITEMS for path in item.files(folder)]


rule score:
    input:
        ancient(evaluated_runs),
        when_due("score", READY),
    output:
        stamp("score", "{experiment}"),
        directory(folder.scoring("{experiment}")),
    log:
        folder.home / "logs/score/{experiment}.log",
    conda:
        CONDA_ENV
    resources:
        mem_mb=unless_forbidden(growing(4000)),
        runtime=growing(30),
    params:
        launch=launch,
    shell:
        "sh {params.launch:q} scripts/score.py {log:q} {wildcards.experiment}"


# The ANOVA, the contrasts and the verdicts.
rule analyse:
    input:
        ancient([stamp("score", experiment) for experiment in study.experiments]),
        ancient([folder.scoring(experiment) for experiment in study.experiments]),
        ancient(READY),
        when_due("analyse"),
    output:
        stamp("analyse"),
        directory(folder.statistics),
        report(folder.scores, caption="../report/scores.rst", category="Data"),
        report(folder.anova, caption="../report/anova.rst", category="Data"),
    log:
        folder.home / "logs/analyse.log",
    conda:
        CONDA_ENV
    resources:
        mem_mb=unless_forbidden(growing(4000)),
        runtime=growing(15),
    params:
        launch=launch,
    shell:
        "sh {params.launch:q} scripts/analyse.py {log:q}"


# Every figure and table, in one job: its imports cost more than any of them.
rule figures:
    input:
        ancient(stamp("analyse")),
        ancient(folder.statistics),
        when_due("figures"),
        unless_asked_alone,
    output:
        stamp("figures"),
        catalogue.index(folder),
        [published(item, path) for item in catalogue.ITEMS for path in item.files(folder)],
        [item.caption_file(folder) for item in catalogue.ITEMS],
    log:
        folder.home / "logs/figures.log",
    conda:
        CONDA_ENV
    resources:
        mem_mb=unless_forbidden(growing(4000)),
        runtime=growing(15),
    params:
        launch=launch,
    shell:
        "sh {params.launch:q} scripts/figures.py {log:q}"


# A figure or table whose file is the target, without the others. At any other time `figures` can
# run, and Snakemake prefers that since it has no wildcards.
rule one_figure:
    input:
        ancient(stamp("analyse")),
        ancient(folder.statistics),
        when_due("item"),
    output:
        multiext(str(folder.figures / "{stem}"), *catalogue.SUFFIXES["figure"], ".rst"),
    log:
        folder.home / "logs/figures/{stem}.log",
    wildcard_constraints:
        stem=stems("figure"),
    localrule: True
    conda:
        CONDA_ENV
    params:
        launch=launch,
    shell:
        "sh {params.launch:q} scripts/one_item.py {log:q} {wildcards.stem}"


rule one_table:
    input:
        ancient(stamp("analyse")),
        ancient(folder.statistics),
        when_due("item"),
    output:
        multiext(str(folder.tables / "{stem}"), *catalogue.SUFFIXES["table"], ".rst"),
    log:
        folder.home / "logs/tables/{stem}.log",
    wildcard_constraints:
        stem=stems("table"),
    localrule: True
    conda:
        CONDA_ENV
    params:
        launch=launch,
    shell:
        "sh {params.launch:q} scripts/one_item.py {log:q} {wildcards.stem}"


rule write_report:
    input:
        ancient(stamp("figures")),
        ancient(catalogue.index(folder)),
        when_due("report"),
    output:
        stamp("report"),
        report(folder.report, caption="../report/report.rst", category="Report"),
        folder.methods,
        folder.references,
    log:
        folder.home / "logs/report.log",
    localrule: True
    conda:
        CONDA_ENV
    params:
        launch=launch,
    shell:
        "sh {params.launch:q} scripts/report.py {log:q}"
