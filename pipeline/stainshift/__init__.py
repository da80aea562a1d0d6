"""Stain translation studies, from whole-slide images to a report."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
BUNDLED = PACKAGE / "bundled" if (PACKAGE / "bundled").is_dir() else PACKAGE.parents[1]
"""A wheel carries the Snakefile, profiles and demo inside the package. A checkout has them at its root."""
SNAKEFILE = str(BUNDLED / "Snakefile")
"""For using the workflow as a module of your own Snakefile."""
