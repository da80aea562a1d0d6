"""Markdown in which users' names stay text."""

import re
from collections.abc import Sequence


def markdown_text(words: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&$~])", r"\\\1", " ".join(words.split()))


def markdown_table(rows: Sequence[Sequence[str]]) -> str:
    """The first row holds the headings."""
    header, *body = (f"| {' | '.join(map(markdown_text, row))} |" for row in rows)
    return "\n".join([header, "|" + "---|" * len(rows[0]), *body])
