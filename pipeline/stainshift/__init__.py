"""Stain translation studies, from whole-slide images to a report."""
