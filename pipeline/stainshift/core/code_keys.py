"""The key of the code that a result depends on.

It starts from a step's module and follows its imports. Comments, docstrings and layout never count.

A module that computes counts as a whole. The packages in `DESCRIBING` hold settings and records, whose values
are in a job's key already. Of those, only the functions, methods and constants count that the computing code
names, directly or through each other. So a new setting, method or kind of job reruns nothing.
"""

import ast
import importlib.util
import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from stainshift import PACKAGE
from stainshift.core.files import sha256, write_text
from stainshift.core.hashing import digest

DESCRIBING = tuple(f"stainshift.{package}." for package in ("core", "config", "cohort", "plan", "store"))
TEMPLATE_ENDINGS = ".html", ".css", ".js"


class Code(NamedTuple):
    key: str
    mentions: frozenset[str]
    """The names that it uses. An attribute is there with and without a leading dot."""


class Module(NamedTuple):
    imports: set[str]
    whole: list[Code]
    """What counts as soon as the module is imported."""
    by_name: list[tuple[str, ast.stmt]]
    """What counts only if it is mentioned. The name of a class's member starts with a dot."""


def _own_source(module: str) -> Path:
    return PACKAGE.joinpath(*module.split(".")[1:]).with_suffix(".py")


def _source(module: str) -> Path:
    """A method's code may lie outside the package."""
    if module.startswith("stainshift."):
        return _own_source(module)
    found = importlib.util.find_spec(module)
    if found is None or found.origin is None:
        raise ModuleNotFoundError(module)
    return Path(found.origin)


def _is_docstring(statement: ast.AST) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)


def _statements(node: ast.AST) -> Iterator[ast.AST]:
    """Yield the node and the statements in it. Unlike `ast.walk`, it spends no time on expressions."""
    yield node
    for block in ("body", "orelse", "finalbody", "handlers", "cases"):
        for statement in getattr(node, block, ()):
            yield from _statements(statement)


def _without_docstrings(source: Path) -> ast.Module:
    tree = ast.parse(source.read_bytes())
    for node in _statements(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            node.body = [statement for statement in node.body if not _is_docstring(statement)]
    return tree


def file_key(path: Path) -> str:
    """Of one file alone. That of a Python file ignores comments, docstrings and layout."""
    return digest(ast.unparse(_without_docstrings(path))) if path.suffix == ".py" else sha256(path)


@cache
def _code(tree: ast.AST) -> Code:
    mentions = set()
    for node in ast.walk(tree):
        match node:
            case ast.Name(id=name):
                mentions.add(name)
            case ast.Attribute(attr=name) | ast.Call(ast.Name("getattr"), [_, ast.Constant(str(name)), *_]):
                mentions |= {name, f".{name}"}
    return Code(digest(ast.unparse(tree)), frozenset(mentions))


def _definitions(body: list[ast.stmt], prefix: str = "") -> Iterator[tuple[str, ast.stmt]]:
    for statement in body:
        match statement:
            case ast.ClassDef():
                yield from _definitions(statement.body, ".")
            case ast.FunctionDef():
                yield prefix + statement.name, statement
            case ast.Assign():
                for target in ast.walk(statement.targets[0]):
                    if isinstance(target, ast.Name):
                        yield prefix + target.id, statement
            case ast.AnnAssign(target=ast.Name(id=name), value=ast.expr()):
                is_field = prefix and "ClassVar" not in ast.unparse(statement.annotation)
                if not is_field:
                    yield prefix + name, statement


def _imports(tree: ast.Module) -> set[str]:
    named = set()
    for node in _statements(tree):
        if isinstance(node, ast.ImportFrom) and node.module:
            named |= {node.module, *(f"{node.module}.{alias.name}" for alias in node.names)}
        elif isinstance(node, ast.Import):
            named |= {alias.name for alias in node.names}
    return {name for name in named if name.startswith("stainshift.") and _own_source(name).is_file()}


@cache
def _module(name: str) -> Module:
    source = _source(name)
    tree = _without_docstrings(source)
    if name.startswith(DESCRIBING):
        return Module(_imports(tree), [], list(_definitions(tree.body)))
    templates = (source.with_suffix(ending) for ending in TEMPLATE_ENDINGS)
    whole = [_code(tree), *(Code(sha256(path), frozenset()) for path in templates if path.is_file())]
    return Module(_imports(tree), whole, [])


def _with_imports(names: set[str]) -> list[Module]:
    found: set[str] = set()
    while names:
        found |= names
        names = {imported for name in names for imported in _module(name).imports} - found
    return list(map(_module, found))


def _find_key(*module_names: str) -> str:
    modules = _with_imports(set(module_names))
    counted: set[Code] = set()
    added = {code for module in modules for code in module.whole}
    while added:
        counted |= added
        mentions = {name for code in added for name in code.mentions}
        named = (statement for module in modules for name, statement in module.by_name if name in mentions)
        added = set(map(_code, named)) - counted
    return digest(sorted(code.key for code in counted))


_found: dict[str, str] = {}
"""The keys that are known of the package's own modules, by their names."""
_with_plugins = cache(_find_key)


def code_key(*module_names: str) -> str:
    """Return the key of these modules, and of all of the package that they import."""
    _package_at_first()  # Before any of it is parsed.
    if not all(name.startswith("stainshift.") for name in module_names):
        return _with_plugins(*module_names)
    if (names := " ".join(module_names)) not in _found:
        _found[names] = _find_key(*module_names)
    return _found[names]


def package_files() -> list[Path]:
    """Return the package's code and templates."""
    named = (path for path in PACKAGE.rglob("*") if path.suffix in (".py", *TEMPLATE_ENDINGS))
    return sorted(filter(Path.is_file, named))


def _package_now() -> str:
    return digest(sys.version, {str(path.relative_to(PACKAGE)): sha256(path) for path in package_files()})


_package_at_first = cache(_package_now)


@contextmanager
def remembering_keys(path: Path) -> Iterator[None]:
    """Take keys from this file, and add the block's to it. They hold while no byte of the package changes.

    Parsing the package would take most of the time of a launch that has nothing to do.
    """
    package, stored = _package_at_first(), dict[str, str]()
    with suppress(OSError, ValueError):
        stored = json.loads(path.read_bytes()).get(package, {})
    _found.update(stored)
    yield
    # An edit meanwhile may have entered some of the keys.
    if _found != stored and path.parent.is_dir() and _package_now() == package:
        with suppress(OSError):
            write_text(path, json.dumps({package: _found}))
