#!/bin/bash
# Run a study over an array, then merge and report:
#
#   states=$(sbatch --parsable slurm/study.sbatch study.toml runs/study states)
#   tasks=$(sbatch --parsable --dependency="afterany:${states%%;*}" slurm/study.sbatch study.toml runs/study)
#   sbatch --dependency="afterany:${tasks%%;*}" slurm/report.sbatch runs/study
#
# The array must count from 0 without gaps, and may have any length.
# Submitting it again does only what is missing.
#SBATCH --job-name=phaserec-study
#SBATCH --array=0-15
#SBATCH --time=1:00:00
#SBATCH --mem=2G
#SBATCH --cpus-per-task=1
#SBATCH --open-mode=append
#SBATCH --requeue
#SBATCH --signal=B:USR1@120

# Load your modules and activate your environment here.
# `exec` lets the time limit's warning reach phaserec, which saves its work and requeues.
exec phaserec run "${1:?give the study}" --out "${2:?give the folder}" --stage "${3:-tasks}" \
    --part "$SLURM_ARRAY_TASK_ID/$SLURM_ARRAY_TASK_COUNT" --requeue
