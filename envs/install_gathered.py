"""Installs stainshift from the folder that `stainshift gather` has filled, without a network.

python3 FOLDER/install.py ENVIRONMENT

It needs nothing but Python's standard library.
"""

import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

FOLDER = Path(__file__).resolve().parent


def kind_of_python() -> str:
    """Return what the wheels must have been gathered for."""
    return f"Python {sys.version_info[0]}.{sys.version_info[1]} on {platform.machine()}"


def main(environment: Path) -> None:
    if not (FOLDER / "gathered-for.txt").is_file():
        sys.exit(f"{FOLDER} is not complete. Run `stainshift gather` again, and copy the whole folder.")
    wanted = (FOLDER / "gathered-for.txt").read_text().strip()
    if wanted != kind_of_python():
        sys.exit(
            f"These wheels are for {wanted}, and this is {kind_of_python()}. Load that Python, or gather "
            "again with a stainshift that is installed in this one."
        )
    if not (environment / "pyvenv.cfg").is_file() and any(environment.glob("*")):
        sys.exit(f"{environment} holds other files. Name a new folder for the environment.")
    if subprocess.run([sys.executable, "-m", "venv", str(environment)], check=False).returncode:
        sys.exit("This Python cannot make an environment with pip. Load one from a module or from conda.")
    # The machine's own settings and packages must not take the place of anything in the folder.
    variables = {name: value for name, value in os.environ.items() if not name.startswith(("PIP_", "PYTHON"))}
    variables["PIP_CONFIG_FILE"] = os.devnull
    pip = [str(environment / "bin" / "python"), "-m", "pip", "install", "--quiet", "--no-index"]
    options = ["--disable-pip-version-check", "--force-reinstall", *map(str, FOLDER.glob("wheels/*.whl"))]
    if subprocess.run([*pip, *options], env=variables, check=False).returncode:
        sys.exit(
            "The installation failed; pip's reason is above. If a wheel is missing or damaged, copy the "
            "folder again. If one is not supported here, gather on a Linux that is no newer than this one."
        )
    for encoder in FOLDER.glob("encoders/*"):
        copy = environment / "share" / "stainshift" / "encoders" / encoder.name
        shutil.rmtree(copy, ignore_errors=True)
        shutil.copytree(encoder, copy)
    print(f"Installed. To use it: source {environment / 'bin' / 'activate'}")


if __name__ == "__main__":
    if len(sys.argv) != 2 or sys.argv[1].startswith("-"):
        sys.exit(f"Name a folder for the new environment: python3 {sys.argv[0]} stainshift-env")
    main(Path(sys.argv[1]).absolute())
