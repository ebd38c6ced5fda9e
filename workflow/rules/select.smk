# Write the key files that are missing. A run with another key first moves to the store, and one
# with this key comes back from there.


rule select:
    input:
        copy.plan,
    output:
        KEYS,
        list(map(touch, SELECTED)),
    log:
        folder.home / "logs/select.log",
    localrule: True
    conda:
        CONDA_ENV
    params:
        launch=launch,
    message:
        f"Selecting the results of this config ({len(KEYS):,} key files)"
    shell:
        "sh {params.launch:q} select_results {log:q}"
