"""The commands that work on a study without Snakemake."""
