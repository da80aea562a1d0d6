"""Stain translation studies, from whole-slide images to a report.

    check_study, run_study    check and run a study, as the commands do
    read_results              its scores and tables, as data frames
    open_slide                a `Slide` at any resolution
    load_model                a `Model`, which segments, outlines or translates
    Normaliser                brings images to one reference's colours, without a study
    Problem                   the exception for anything that you can put right

docs/python.md describes this interface. The package's modules may change between versions.
"""

import importlib
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from stainshift.api.models import Model, load_model
    from stainshift.api.normaliser import Normaliser
    from stainshift.api.results import read_results
    from stainshift.api.slides import Slide, open_slide
    from stainshift.api.studies import check_study, run_study
    from stainshift.core.errors import Problem

__version__ = "0.3.0"
__all__ = [
    "Model",
    "Normaliser",
    "Problem",
    "Slide",
    "check_study",
    "load_model",
    "open_slide",
    "read_results",
    "run_study",
]

# Libraries read these as they start, and every way into the package passes here first. docs/installing.md
os.environ.update(ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1")
# PyTorch then asks for huge pages. Faulting in small ones took a third of a slide's translation on a CPU.
os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")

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
    "check_study": "api.studies",
    "load_model": "api.models",
    "open_slide": "api.slides",
    "read_results": "api.results",
    "run_study": "api.studies",
}


def __getattr__(name: str) -> Any:
    """torch, pandas and the slide readers take seconds to import, so each waits until it is needed."""
    if name not in _MODULES:
        raise AttributeError(f"module 'stainshift' has no attribute '{name}'")
    return getattr(importlib.import_module(f"stainshift.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    """Return the interface, for `dir`, `help` and completion, whether or not it has been imported yet."""
    return [*__all__, "__version__"]
