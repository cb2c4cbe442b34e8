"""What Slurm's commands print: `sacct` for what happened, `scontrol` and its files for the cluster."""
