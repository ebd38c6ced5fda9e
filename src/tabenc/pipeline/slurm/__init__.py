"""What Snakemake's Slurm executor needs to run a study on a shared cluster, unwatched."""
