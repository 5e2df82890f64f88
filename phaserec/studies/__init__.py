"""The public workflows, study files, and their local and SLURM execution."""
