"""Checking and freezing a study, and getting Snakemake to run its jobs."""
