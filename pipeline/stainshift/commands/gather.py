"""`stainshift gather`: filling a folder from which stainshift installs and runs without a network.

FOLDER/install.py           envs/install_gathered.py
FOLDER/wheels/              stainshift and all that it needs, in the versions that are installed here
FOLDER/encoders/NAME/       the encoders, which install.py puts where `store/encoders.py` looks first
FOLDER/gathered-for.txt     the Python that the wheels suit, written last
"""

import runpy
import shlex
import shutil
import subprocess
import sys
import tempfile
import zipfile
from importlib import metadata
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from stainshift import BUNDLED, PACKAGE, __version__
from stainshift.config.encoder import DEFAULT_ENCODER, OnEncoder
from stainshift.config.plugins import load_plugins_of
from stainshift.config.registry import method_kinds
from stainshift.config.study_file import resolve_study
from stainshift.config.yaml_files import read_yaml
from stainshift.core.errors import Problem
from stainshift.core.files import write_text
from stainshift.store.encoders import encoder_folder, fetch_encoder, gathered_name, give_encoder

INSTALLER = BUNDLED / "envs" / "install_gathered.py"
CONTENTS = "install.py", "wheels", "encoders", "gathered-for.txt"
FROM_ELSEWHERE = "file", "model", "images", "teacher"
REMEMBERED_TORCH = Path(sys.prefix, ".torch")
"""Where `./run` keeps the arguments with which it has installed torch."""


def _trained_here(entries: Any) -> list[Any]:
    """Return the entries of `methods` or `segmenters` that rest on no other file or entry."""
    listed = entries if isinstance(entries, list) else [entries] if entries else []
    return [each for each in listed if not (isinstance(each, dict) and any(map(each.get, FROM_ELSEWHERE)))]


def _encoders_of(study_file: Path) -> list[str]:
    """Read only the file's models, since its other files may be elsewhere."""
    written = read_yaml(study_file)
    load_plugins_of(written, study_file.parent)  # They may add kinds.
    kinds = [kind for kind, settings in method_kinds().items() if issubclass(settings, OnEncoder)]
    keys = {"samples": "any.tsv", "source": "any", "mpp": 1, "preset": written.get("preset", "smoke")}
    keys |= {kind: written.get(kind) for kind in kinds}
    keys["segmenters"] = _trained_here(written.get("segmenters"))
    targets = written["targets"].values() if isinstance(written.get("targets"), dict) else ()
    names = []
    for listing in (written, *(target for target in targets if isinstance(target, dict))):
        methods = listing.get("methods") and _trained_here(listing["methods"])
        study = resolve_study(keys | {"methods": methods}, study_file.name)
        every = [*(method.settings for method in study.methods), *study.pretrained_segmenters.values()]
        names += [settings.encoder for settings in every if isinstance(settings, OnEncoder)]
    return list(dict.fromkeys(names))


def _gather_encoders(study_file: Path | None, scratch: Path, destination: Path) -> None:
    """Take an encoder that the study has fetched before from there, so that its models keep their keys."""
    folder = study_file.absolute().parent if study_file else scratch
    for name in _encoders_of(study_file) if study_file else [DEFAULT_ENCODER]:
        facts = fetch_encoder(folder, name)
        if (folder / Path(name).expanduser()).is_dir():
            print(f"The encoder '{name}' is a folder of yours. Copy it with the study.", file=sys.stderr)
        elif not (copy := destination / gathered_name(name)).exists():
            give_encoder(folder / encoder_folder(facts), copy)
            print(f"Gathered the encoder {name}.", file=sys.stderr)


def _pip_wheel(wheels: Path, *arguments: str, advice: str = "") -> None:
    command = [sys.executable, "-m", "pip", "wheel", "--quiet", "--wheel-dir", str(wheels), *arguments]
    if subprocess.run(command, check=False).returncode:
        raise Problem(f"The wheels could not be gathered; pip's reason is above. {advice}".strip())


def _own_wheel(wheels: Path) -> Path:
    """Build stainshift's wheel from the checkout, or pack the installed one up again."""
    if not BUNDLED.is_relative_to(PACKAGE):
        _pip_wheel(wheels, "--no-deps", str(BUNDLED))
        return next(wheels.glob("stainshift-*.whl"))
    wheel = wheels / f"stainshift-{__version__}-py3-none-any.whl"
    with zipfile.ZipFile(wheel, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for file in metadata.files("stainshift") or ():
            if file.parts[0] != ".." and file.suffix != ".pyc" and file.name != "direct_url.json":
                archive.write(str(file.locate()), str(file))
    return wheel


def _installed_versions() -> dict[str, str]:
    found = reversed(list(metadata.distributions()))  # The first on Python's path is the one in use.
    return {canonicalize_name(package.name): package.version for package in found if package.name}


def _installed_extras(installed: dict[str, str]) -> str:
    """Return `[slurm]` if that extra is installed here, else an empty string."""
    every = map(Requirement, metadata.requires("stainshift") or ())
    needed = [r.name for r in every if r.marker and r.marker.evaluate({"extra": "slurm"})]
    return "[slurm]" if needed and all(canonicalize_name(name) in installed for name in needed) else ""


def _gather_wheels(torch: str | None, scratch: Path, wheels: Path) -> None:
    versions = _installed_versions()
    remembered = REMEMBERED_TORCH.read_text() if REMEMBERED_TORCH.is_file() else ""
    wheels.mkdir()
    _pip_wheel(
        wheels,
        "--no-deps",
        *shlex.split(torch or remembered or f"torch=={versions['torch']}"),
        advice="If it is about torch, say where that is from: --torch 'torch==VERSION --index-url URL'.",
    )
    torch_wheel = next(wheels.glob("torch-*.whl"), None)
    if torch_wheel is None:
        raise Problem("--torch takes pip's arguments for torch, such as 'torch==2.6.0 --index-url URL'.")
    unpinned: tuple[str, ...] = "stainshift", "torch"
    if torch_wheel.name.split("-")[1] != versions["torch"]:  # Another build has its own needs.
        unpinned += "sympy", "mpmath", "triton", "nvidia-", "cuda-", "setuptools"
    pins = (f"{name}=={version}\n" for name, version in versions.items() if not name.startswith(unpinned))
    write_text(scratch / "pins.txt", "".join(pins))
    wanted = f"{_own_wheel(wheels)}{_installed_extras(versions)}", str(torch_wheel)
    _pip_wheel(wheels, "--constraint", str(scratch / "pins.txt"), *wanted)


def gather(study_files: list[Path], output: Path, torch: str | None) -> str:
    """Fill the folder, in place of what an earlier gathering has put there. Return what to do next."""
    output = output.absolute()
    if output.exists() and any(output.iterdir()) and not (output / CONTENTS[-1]).is_file():
        raise Problem(f"{output} holds other files. Name a new folder.")
    output.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{output.name}-", dir=output.parent) as name:
        scratch = Path(name)
        (scratch / "encoders").mkdir()
        for study_file in study_files if study_files else (None,):
            _gather_encoders(study_file, scratch, scratch / "encoders")
        print("Gathering the wheels. With CUDA, they take several GB.", file=sys.stderr)
        _gather_wheels(torch, scratch, scratch / "wheels")
        shutil.copyfile(INSTALLER, scratch / "install.py")
        python = runpy.run_path(str(INSTALLER))["kind_of_python"]()
        write_text(scratch / CONTENTS[-1], f"{python}\n")
        for part in CONTENTS:
            if (output / part).exists():
                shutil.move(output / part, scratch / f"earlier-{part}")
            shutil.move(scratch / part, output / part)
    torch_version = next(output.glob("wheels/torch-*.whl")).name.split("-")[1]
    return (
        f"Gathered stainshift {__version__} with torch {torch_version}, for {python}. Copy the folder to the "
        f"machine without a network, and run there:\n  python3 {shlex.quote(output.name)}/install.py "
        "stainshift-env"
    )
