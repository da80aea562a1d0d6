"""Estimating a plan's time and disk."""
