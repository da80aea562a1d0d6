"""What differs between the results of two studies, or of two runs of one."""
