"""Submitting jobs to Slurm, PBS, LSF or SGE, and trying a cluster."""
