# Runs the study of config.yaml, or of the file that --configfile names, with the rules of the
# installed tabenc. To change a rule or add one, append to this file: see docs/extending.md.

import tabenc

# Snakemake would merge a preset into config.yaml, and so into the paper's experiments.
if not workflow.config_settings.configfiles:

    configfile: "config.yaml"


module study:
    snakefile:
        tabenc.SNAKEFILE
    config:
        config


use rule * from study


onstart:
    study.onstart()
