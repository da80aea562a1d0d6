"""Getting a plan's jobs to run: on this machine, or through a cluster's scheduler."""
