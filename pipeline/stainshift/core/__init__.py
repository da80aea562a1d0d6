"""What every other part builds on: errors, keys, files and the names of results."""
