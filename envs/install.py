"""Makes `.venv` for `./run`, unless it is up to date. It needs nothing but Python's standard library.

With `--dev`, it adds what the tests and linters need.
"""

import fcntl
import hashlib
import os
import shlex
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv"
PINS = ROOT / "envs" / "constraints.txt"
STAMP, TORCH, DEV = VENV / ".installed", VENV / ".torch", VENV / ".dev"


def _read(path: Path) -> str:
    return path.read_text() if path.exists() else ""


def _pip(*arguments: str) -> None:
    command = [str(VENV / "bin" / "python"), "-m", "pip", "install", "--quiet", *arguments]
    if subprocess.run(command, cwd=ROOT, stdout=sys.stderr, check=False).returncode:
        sys.exit("The installation failed; pip's reason is above. Run the same command to try again.")


def install(torch: str) -> None:
    """From nothing: a package that was half written when pip was stopped can look whole to it."""
    print(f"Installing into {VENV}. This takes a few minutes, once.", file=sys.stderr)
    try:
        venv.create(VENV, clear=True, symlinks=True, with_pip=True)
    except (subprocess.CalledProcessError, SystemExit):
        sys.exit(
            f"{sys.executable} cannot make an environment with pip. On Debian or Ubuntu that is the package "
            "python3-venv. Without root, name a Python from conda or a module: PYTHON=/path/to/python ./run"
        )
    pins = PINS.read_text().splitlines()
    if torch:
        TORCH.write_text(torch)
        # What torch needs comes from the usual index below. Debian 12's pip 23.0 cannot take it from
        # PyTorch's, because it holds `Jinja2` and `jinja2` to be different projects there.
        _pip("--no-deps", *shlex.split(torch))
        pins = [pin for pin in pins if not pin.startswith(("torch==", "sympy==", "mpmath=="))]
    (VENV / PINS.name).write_text("\n".join(pins))
    _install_project(".")


def _install_project(requirement: str) -> None:
    _pip("--constraint", f".venv/{PINS.name}", "--editable", requirement)


def main() -> None:
    with PINS.with_name(".install.lock").open("a") as lock:
        fcntl.lockf(lock, fcntl.LOCK_EX)
        torch = os.environ.get("STAINSHIFT_TORCH", _read(TORCH))
        decided_by = _read(ROOT / "pyproject.toml"), _read(PINS), str(ROOT), torch
        wanted = hashlib.sha256(repr(decided_by).encode()).hexdigest()
        if _read(STAMP) != wanted or not (VENV / "bin" / "python").exists():
            STAMP.unlink(missing_ok=True)
            install(torch)
            STAMP.write_text(wanted)
        if "--dev" in sys.argv and not DEV.exists():
            print("Installing what the tests and linters need.", file=sys.stderr)
            STAMP.unlink()
            _install_project(".[dev]")
            DEV.touch()
            STAMP.write_text(wanted)


if __name__ == "__main__":
    main()
