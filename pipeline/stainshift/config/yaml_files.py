"""Reading the YAML of a study file or `cluster.yaml`, within the limits on size and nesting."""

from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode

from stainshift.core.errors import Problem
from stainshift.core.files import read_text
from stainshift.core.limits import MAX_NESTING, MAX_YAML_BYTES, require_small_file

NULLS = "", "~", "null", "Null", "NULL"
TOO_DEEP = f"is nested too deeply: the limit is {MAX_NESTING} levels. Check its brackets and aliases."


def read_yaml(path: Path) -> dict[str, Any]:
    """Return a YAML mapping whose scalars are text or None, so that a stain `007` or `no` keeps its name."""
    require_small_file(path, MAX_YAML_BYTES)
    text = read_text(path)
    try:
        root = YAML(typ="base", pure=True).compose(text)
    except MarkedYAMLError as error:
        line = f" line {error.problem_mark.line + 1}" if error.problem_mark else ""
        hint = " Replace its no-break spaces with plain ones." * ("\N{NO-BREAK SPACE}" in text)
        raise Problem(f"{path.name}{line}: {error.problem}.{hint}") from None
    except (YAMLError, AssertionError, ValueError) as error:
        raise Problem(f"{path.name} is not YAML: {error}") from None
    except RecursionError:
        raise Problem(f"{path.name} {TOO_DEEP}") from None
    if root is None or _is_null(root):
        return {}
    if not isinstance(root, MappingNode):
        raise Problem(f"{path.name} must hold `key: value` lines.")
    return _Values(path.name).mapping(root, depth=1)


def _is_null(node: Node) -> bool:
    return isinstance(node, ScalarNode) and node.style is None and node.value in NULLS


class _Values:
    """Turns YAML's nodes into dicts, lists and text. An alias counts in full each time that it is used."""

    def __init__(self, file_name: str) -> None:
        self.file_name = file_name
        self.characters = 0

    def _problem(self, node: Node, text: str) -> Problem:
        return Problem(f"{self.file_name} line {node.start_mark.line + 1}: {text}")

    def _value(self, node: Node, depth: int) -> Any:
        self.characters += 1 + (len(node.value) if isinstance(node, ScalarNode) else 0)
        if self.characters > MAX_YAML_BYTES:
            raise Problem(
                f"{self.file_name} is too large with its aliases written out: the limit is "
                f"{MAX_YAML_BYTES // 10**6} MB. Use fewer aliases."
            )
        if isinstance(node, ScalarNode):
            return node.value
        if depth >= MAX_NESTING:
            raise Problem(f"{self.file_name} {TOO_DEEP}")
        if isinstance(node, MappingNode):
            return self.mapping(node, depth + 1)
        if empty := next(filter(_is_null, node.value), None):
            raise self._problem(
                empty, "a list has an empty or null entry. Remove it, or quote it if it is a name."
            )
        return [self._value(entry, depth + 1) for entry in node.value]

    def mapping(self, node: MappingNode, depth: int) -> dict[str, Any]:
        values = {}
        for key, value in node.value:
            if not isinstance(key, ScalarNode):
                raise self._problem(key, "a key must be a name. Quote it if it holds brackets or braces.")
            if (name := self._value(key, depth)) in values:
                raise self._problem(key, f'found duplicate key "{name}". Keep one.')
            values[name] = None if _is_null(value) or value.value == "" else self._value(value, depth)
        return values
