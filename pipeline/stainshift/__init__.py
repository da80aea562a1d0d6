"""Stain translation studies, from whole-slide images to a report. docs/python.md describes this interface."""

import importlib
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from stainshift.api.models import Model, load_model
    from stainshift.api.normaliser import Normaliser
    from stainshift.api.results import read_results
    from stainshift.api.slides import Slide, open_slide
    from stainshift.core.errors import Problem

__version__ = "0.3.0"
__all__ = ["Model", "Normaliser", "Problem", "Slide", "load_model", "open_slide", "read_results"]

# Libraries read these as they start, and every way into the package passes here first. docs/installing.md
os.environ.update(ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1")

PACKAGE = Path(__file__).resolve().parent
BUNDLED = PACKAGE / "bundled" if (PACKAGE / "bundled").is_dir() else PACKAGE.parents[1]
"""A wheel carries the Snakefile, profiles and demo inside the package. A checkout has them at its root."""
SNAKEFILE = str(BUNDLED / "Snakefile")
"""For using the workflow as a module of your own Snakefile."""

_MODULES = {
    "Model": "api.models",
    "Normaliser": "api.normaliser",
    "Problem": "core.errors",
    "Slide": "api.slides",
    "load_model": "api.models",
    "open_slide": "api.slides",
    "read_results": "api.results",
}


def __getattr__(name: str) -> Any:
    """torch, pandas and the slide readers take seconds to import, so each waits until it is needed."""
    if name not in _MODULES:
        raise AttributeError(f"module 'stainshift' has no attribute '{name}'")
    return getattr(importlib.import_module(f"stainshift.{_MODULES[name]}"), name)
