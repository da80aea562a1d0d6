"""A user's own description of file names, such as `{patient}_{stain}_*`."""

import re
from pathlib import PurePosixPath

from stainshift.core.errors import Problem

FIELDS = ("patient", "stain", "split")


class NamePattern:
    """A pattern for the end of a path, without the file's ending. `*` is any text within one name."""

    def __init__(self, text: str) -> None:
        self.fields = fields = re.findall(r"\{([^{}]*)\}", text)
        if not fields or set(fields) - set(FIELDS) or len(set(fields)) < len(fields):
            raise Problem(
                f"The pattern '{text}' must hold some of {{patient}}, {{stain}} and {{split}}, each once, "
                "and nothing else in braces. An example is '{patient}_{stain}_*'."
            )
        self._pieces = re.split(r"(\{\w+\}|\*)", text)

    def _match(self, path: str, *, longest: bool) -> dict[str, str]:
        def expression(piece: str) -> str:
            if piece == "*":
                return "[^/]*"
            if piece.startswith("{") and piece[1:-1] in FIELDS:
                text = "[^/]+" if longest else "[^/]+?"
                return f"(?P<{piece[1:-1]}>{text})"
            return re.escape(piece)

        found = re.fullmatch("(?:.*/)?" + "".join(map(expression, self._pieces)), path, re.IGNORECASE)
        return found.groupdict() if found else {}

    def readings(self, path: PurePosixPath, stem: str) -> list[dict[str, str]]:
        """Each way in which the path fits, as the fields' values. Empty if it does not fit.

        `a_1_PAS` fits `{patient}_{stain}` in two ways. The one with the shortest first field comes first.
        """
        for name in (path.with_name(stem), path):
            shortest = self._match(str(name), longest=False)
            longest = self._match(str(name), longest=True)
            if shortest:
                return [shortest] if shortest == longest else [shortest, longest]
        return []
