# Snakemake applies this to every start, local or not, so it must never name an executor.
# After an interruption the same command goes on: a job that had finished only copies its record.
rerun-incomplete: true
# tabenc knows what determines a result, so a changed rule or environment queues no job.
rerun-triggers: mtime
# One failed run stops no other.
keep-going: true
# Snakemake's greedy scheduler, kept from taking a whole core in a large study. It comes with
# tabenc: if Snakemake calls it an invalid choice, activate the environment that has tabenc.
scheduler: tabenc
