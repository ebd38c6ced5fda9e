"""What a job does to outlast Slurm's time limit. Submitting it is the job of `tabenc_slurm`."""
