# The first job of any start that has something to do. It records the config, and makes each run's
# folder show the result that the config asks for, or nothing if that is still to be trained.


rule select:
    input:
        new_plan,
    output:
        touch(SELECTED),
        list(map(touch, STARTED)),
    log:
        folder.home / "logs/select.log",
    localrule: True
    conda:
        CONDA_ENV
    params:
        launch=launch,
    message:
        "Selecting the results of this config"
    shell:
        "sh {params.launch:q} scripts/select_results.py {log:q}"
