"""Each module adds the jobs of one experiment to the plan."""
