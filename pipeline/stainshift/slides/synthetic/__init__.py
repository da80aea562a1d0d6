"""The phantom: synthetic kidney slides for the demo and the tests."""
