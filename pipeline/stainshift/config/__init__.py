"""The study file and `cluster.yaml`, as typed settings."""
