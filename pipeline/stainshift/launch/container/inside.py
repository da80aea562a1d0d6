"""Prints as JSON what a container holds and sees, in answer to the JSON on its input.

It is given to the container's Python as text, and so must not rely on any folder or package.
"""

import importlib
import json
import os
import platform
import sys
from importlib import metadata


def import_fault(module: str) -> str:
    try:
        importlib.import_module(module)
    except Exception as error:
        return f"{type(error).__name__}: {error}"
    return ""


def version_of(package: str) -> str:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return ""


def main() -> None:
    asked = json.load(sys.stdin)
    found: dict[str, object] = {
        "python": platform.python_version(),
        "versions": {package: version_of(package) for package in asked["packages"]},
        "unseen": [path for path in asked["paths"] if not os.access(path, os.R_OK)],
        "read_only": [path for path in asked["written"] if not os.access(path, os.W_OK)],
        "import_fault": next(filter(None, map(import_fault, asked["modules"])), ""),
    }
    if not found["import_fault"]:
        found["has_cuda"] = bool(importlib.import_module("torch").version.cuda)
        found["fonts"] = importlib.import_module("matplotlib.font_manager").get_font_names()
    print("\n" + json.dumps(found))


if __name__ == "__main__":
    main()
