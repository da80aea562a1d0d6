"""`stainshift selftest`: every trainer and scorer on this machine's device, on synthetic data."""
