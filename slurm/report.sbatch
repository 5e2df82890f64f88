#!/bin/bash
# Merge a run's finished tasks and draw its report: sbatch slurm/report.sbatch runs/study
#SBATCH --job-name=phaserec-report
#SBATCH --time=0:15:00
#SBATCH --mem=2G
#SBATCH --cpus-per-task=1

# Load your modules and activate your environment here.
exec phaserec report "${1:?give the folder}"
