"""Proposing a sample sheet for a folder of slides, for `stainshift init`."""
