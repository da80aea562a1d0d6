"""Methods and segmenters from the files that a study names under `plugins`, and from installed packages."""

import ast
import importlib
import importlib.util
import sys
import traceback
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path
from typing import Any

from stainshift.config.models import ModelSettings
from stainshift.config.registry import model_kinds
from stainshift.core.code_keys import file_key
from stainshift.core.errors import Problem, one_line
from stainshift.core.hashing import digest

ENTRY_POINTS = "stainshift.methods"
INSTALLED = "site-packages", "dist-packages"
"""What lies beside a plugin in these folders is other people's libraries."""


def is_users(file: str) -> bool:
    """Return whether this is a file of Python source that is neither installed nor part of stainshift."""
    elsewhere = Path(sys.prefix), Path(sys.base_prefix), Path(__file__).parents[1]
    path = Path(file)
    return (
        path.suffix == ".py"
        and not any(map(path.is_relative_to, elsewhere))
        and not {*path.parts} & {*INSTALLED}
    )


def with_its_place(error: BaseException) -> str:
    """Return the error, with the last place in a plugin's code that it came through."""
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if is_users(frame.filename)]
    place = f" ({Path(frames[-1].filename).name} line {frames[-1].lineno})" if frames else ""
    return f"{type(error).__name__}: {one_line(error)}{place}"


@contextmanager
def _loading(plugin: str) -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as error:
        raise Problem(f"The plugin {plugin} cannot be loaded. {with_its_place(error)}.") from None


def _source(module: str) -> Path | None:
    found = importlib.util.find_spec(module.partition(".")[0])
    return Path(found.origin) if found and found.has_location and found.origin else None


def _import_file(path: Path) -> None:
    """Import a file under its own name. Its folder is searched last, so no file there hides a package."""
    if not path.is_file():
        raise Problem(f"The plugin {path} is missing. Correct the path; it is relative to the study file.")
    if path.suffix != ".py" or not path.stem.isidentifier():
        raise Problem(f"The plugin {path.name} needs a name that Python can import, such as my_method.py.")
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    importlib.invalidate_caches()
    if _source(path.stem) != path:
        raise Problem(f"The plugin {path.name} has the name of another Python module. Rename it.")
    with _loading(path.name):
        importlib.import_module(path.stem)


def load_plugins(files: Iterable[Path]) -> None:
    """Import these files and the installed plugins, which then `register` their settings."""
    model_kinds()  # So that a plugin cannot take a built-in kind.
    for entry in metadata.entry_points(group=ENTRY_POINTS):
        with _loading(f"{entry.name} ({entry.value})"):
            entry.load()
    for path in files:
        _import_file(path.expanduser().resolve())


def load_plugins_of(written: Mapping[str, Any], folder: Path) -> None:
    """Import the plugins of a study file, from its keys. Validating those names any other kind of value."""
    named = written.get("plugins")
    load_plugins(folder / Path(str(path)).expanduser() for path in (named if isinstance(named, list) else ()))


def is_plugin(settings: ModelSettings) -> bool:
    return not type(settings).__module__.startswith("stainshift.")


def _imported(source: Path, root: Path) -> Iterator[str]:
    """Yield the full names of the modules that a file under `root` may import."""
    package = source.parent.relative_to(root).parts
    for node in ast.walk(ast.parse(source.read_bytes(), source.name)):
        match node:
            case ast.Import(names):
                yield from (alias.name for alias in names)
            case ast.ImportFrom(module, names, level):
                above = package[: len(package) + 1 - level] if level else ()
                yield from (".".join(filter(None, [*above, module, alias.name])) for alias in names)
            case ast.Call(
                ast.Name("import_module" | "__import__") | ast.Attribute(attr="import_module"),
                [ast.Constant(str(name)), *_],
            ):
                yield name


def _files_of(module: str, root: Path) -> list[Path]:
    """Return the files under `root` that importing a module brings in. A package counts whole.

    Of a folder without `__init__.py`, which may hold anything, only the named module counts.
    """
    place = root
    for part in filter(str.isidentifier, module.split(".")):
        place /= part
        if (place / "__init__.py").is_file():
            return [path for path in place.rglob("*") if path.is_file() and "__pycache__" not in path.parts]
        if place.with_suffix(".py").is_file():
            return [place.with_suffix(".py")]
    return []


def _roots(module: str) -> list[Path]:
    """Return the folders on Python's path in which a module's first name is found."""
    found = importlib.util.find_spec(module.partition(".")[0])
    places = (found.submodule_search_locations or [found.origin or ""]) if found else []
    return [Path(place).parent for place in places if place]


def files_behind(modules: Iterable[str]) -> dict[str, Path]:
    """Return the files of these modules, and of all that they import from beside them by any number of steps.

    Each is named by its path in a folder from which it can be imported.
    """
    files: dict[str, Path] = {}
    waiting = [(module, root) for module in modules for root in _roots(module)]
    while waiting:
        module, root = waiting.pop()
        for path in _files_of(module, root):
            if (name := str(path.relative_to(root))) not in files:
                files[name] = path
                if path.suffix == ".py" and root.name not in INSTALLED:
                    waiting += [(imported, root) for imported in set(_imported(path, root))]
    return files


def source_files(settings: ModelSettings) -> dict[str, Path]:
    """Return the files behind a plugin's settings, recipe and loader."""
    recipe = settings.recipe.partition(":")[:1] if settings.recipe else ()
    named = type(settings).__module__, *settings.code_modules(), *recipe
    return files_behind(module for module in named if not module.startswith("stainshift."))


def source_key(settings: ModelSettings) -> str:
    """Return the key of a plugin's code, in which comments and docstrings do not count."""
    return digest(sorted((name, file_key(path)) for name, path in source_files(settings).items()))
