"""The keys of a study file, each with its reason, as values and as text."""

import io
import sys
import textwrap
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ruamel.yaml import YAML

WIDTH = 110


class Key(NamedTuple):
    name: str
    value: Any
    why: str = ""


class Entries(list[list[Key]]):
    """A list whose entries have keys with reasons too, as those of `segmenters` have."""


def values_of(keys: Sequence[Key]) -> dict[str, Any]:
    """Return what reading the keys' text would give."""
    return {
        name: [*map(values_of, value)] if isinstance(value, Entries) else value for name, value, _ in keys
    }


def _in_one_line(value: Any) -> str:
    yaml, text = YAML(), io.StringIO()
    yaml.default_flow_style, yaml.width = True, sys.maxsize
    yaml.dump({"key": value}, text)
    return text.getvalue().strip().removeprefix("{key: ").removesuffix("}")


def _lines(key: Key, indent: str = "", mark: str = "") -> Iterator[str]:
    start = indent + " " * len(mark)
    yield from textwrap.wrap(key.why, WIDTH, initial_indent=f"{start}# ", subsequent_indent=f"{start}# ")
    if isinstance(key.value, Entries):
        yield f"{indent}{mark}{key.name}:"
        for entry in key.value:
            for number, inner in enumerate(entry):
                yield from _lines(inner, f"{start}  ", "  " if number else "- ")
    else:
        yield f"{indent}{mark}{key.name}:" + ("" if key.value is None else f" {_in_one_line(key.value)}")


def text_of(keys: Sequence[Key]) -> str:
    """Return the keys as YAML. Each reason is a comment, and starts a paragraph."""
    return "".join("\n" * bool(key.why) + "\n".join(_lines(key)) + "\n" for key in keys).lstrip("\n")
