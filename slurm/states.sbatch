#!/bin/bash
# Compute a large grid of ground states over an array, then gather them into one file:
#
#   export PHASEREC_CACHE=/shared/folder/cache
#   grid="--sites 1000 --param h=0:2:2001"
#   job=$(sbatch --parsable slurm/states.sbatch $grid)
#   sbatch --dependency="afterok:${job%%;*}" --wrap "phaserec generate $grid -o ising.h5"
#
# The array must count from 0 without gaps. Submitting it again computes only what is missing.
#SBATCH --job-name=phaserec-states
#SBATCH --array=0-15
#SBATCH --time=1:00:00
#SBATCH --mem=2G
#SBATCH --cpus-per-task=1
#SBATCH --open-mode=append

# Load your modules and activate your environment here.
exec phaserec generate "$@" --part "$SLURM_ARRAY_TASK_ID/$SLURM_ARRAY_TASK_COUNT"
