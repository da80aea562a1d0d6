"""Methods from outside the package: the files that a study names under `plugins`, and installed packages."""

import ast
import importlib
import importlib.util
import sys
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path

from stainshift.config.models import ModelSettings
from stainshift.config.registry import model_kinds
from stainshift.core.code_keys import file_key
from stainshift.core.errors import Problem
from stainshift.core.hashing import digest

ENTRY_POINTS = "stainshift.methods"


def one_line(error: BaseException) -> str:
    """The error, with the last place in a plugin's own code that it came through."""
    own = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if frame.filename.endswith(".py")
        and not frame.filename.startswith((sys.prefix, sys.base_prefix, str(Path(__file__).parents[1])))
    ]
    place = f" ({Path(own[-1].filename).name} line {own[-1].lineno})" if own else ""
    return f"{type(error).__name__}: {' '.join(str(error).split())}{place}"


@contextmanager
def _loading(plugin: str) -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as error:
        raise Problem(f"The plugin {plugin} cannot be loaded. {one_line(error)}.") from None


def _source(module: str) -> Path | None:
    found = importlib.util.find_spec(module.partition(".")[0])
    return Path(found.origin) if found and found.has_location and found.origin else None


def _import_file(path: Path) -> None:
    """As a module of its own name. Its folder is searched last, so no file there hides a package."""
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
    """Import these files and the installed plugins, which then `register` their methods."""
    model_kinds()  # So that a plugin cannot take a built-in kind.
    for entry in metadata.entry_points(group=ENTRY_POINTS):
        with _loading(f"{entry.name} ({entry.value})"):
            entry.load()
    for path in files:
        _import_file(path.expanduser().resolve())


def is_plugin(settings: ModelSettings) -> bool:
    return not type(settings).__module__.startswith("stainshift.")


def _imported(source: Path) -> Iterator[str]:
    for node in ast.walk(ast.parse(source.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module


def source_files(settings: ModelSettings) -> dict[str, Path]:
    """A plugin's files, by their paths in a folder from which they can be imported.

    They are its settings, recipe and loader, and what those import from beside them. A package counts whole.
    """
    files: dict[str, Path] = {}
    named = [type(settings).__module__, *settings.code_modules()]
    waiting = [source for name in named if not name.startswith("stainshift.") and (source := _source(name))]
    while waiting:
        source = waiting.pop()
        if source.name == "__init__.py":
            inside = (path for path in source.parent.rglob("*") if "__pycache__" not in path.parts)
            files |= {str(path.relative_to(source.parents[1])): path for path in inside if path.is_file()}
        elif files.setdefault(source.name, source) is source:
            for name in _imported(source):
                top = source.with_name(name.partition(".")[0])
                beside = (top.with_suffix(".py"), top / "__init__.py")
                installed = source.parent.name == "site-packages"
                waiting += [path for path in beside if path.is_file() and not installed]
    return files


def source_key(settings: ModelSettings) -> str:
    """Comments and docstrings do not count."""
    return digest(sorted((name, file_key(path)) for name, path in source_files(settings).items()))
