"""Running jobs in the container that cluster.yaml names."""
