# The cluster profile: `snakemake --profile slurm`. See docs/cluster.md.

# ---- Your cluster. Nothing here is part of a result, so an edit reruns nothing. ----
default-resources:
  # slurm_account: my-lab   # unset: your default account
  # slurm_partition: cpu    # for scoring, statistics and figures; unset: the default partition
  # With 0 here no job asks for memory, for a site that refuses --mem.
  mem_mb: 4000
  runtime: 30
set-resources:
  train: &gpu_jobs
    slurm_partition: gpu
    # gpu_model: h100       # unset: any GPU of that partition
    # constraint: a100-80gb # where the type is a feature of the node
    # gres: gpu:1           # where the site wants --gres; it takes the place of --gpus
    # A run saves and requeues itself before its time limit. This warns one that cannot ask squeue.
    slurm_extra: "'--signal=B:TERM@30'"
  evaluate: *gpu_jobs
  bench: *gpu_jobs
resources:
  runtime: 1440  # the partition's time limit, in minutes; a longer run is requeued
jobs: 100        # in the queue at one time
# -------------------------------------------------------------------------------------

executor: slurm
local-cores: 2
retries: 3         # after a failure or `scancel`; the time limit and requeuing use up none
slurm-requeue: true
latency-wait: 60
slurm-status-command: squeue
show-failed-logs: true
scheduler: tabenc
