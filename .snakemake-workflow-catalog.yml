usage:
  mandatory-flags:
    desc: >-
      Install the tabenc package beside Snakemake first: see config/README.md.
      `--rerun-triggers mtime` leaves it to tabenc to decide which results are out of date.
    flags: --rerun-triggers mtime
  software-stack-deployment:
    conda: true
    apptainer: false
    apptainer+conda: false
    report: true
