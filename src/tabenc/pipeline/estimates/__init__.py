"""What a study will cost: for `tabenc plan`, and for what a job asks of Slurm."""
