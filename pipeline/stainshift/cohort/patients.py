"""Telling when two spellings name one patient."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable


def _is_separator(character: str) -> bool:
    """Spaces, punctuation of any script, and invisible characters."""
    return unicodedata.category(character)[0] in "ZPC" or character == "\N{MINUS SIGN}"


def _plain(name: str, *, between_numbers: str) -> str:
    """The name without case, separators and leading zeros."""
    folded = unicodedata.normalize("NFKC", name).casefold()
    spaced = "".join(" " if _is_separator(character) else character for character in folded)
    joined = re.sub(r"(?<=\d) +(?=\d)", between_numbers, spaced).replace(" ", "")
    return re.sub(r"(?<!\d)0+(?=\d)", "", joined) or name


def spellings(names: Iterable[str]) -> list[list[str]]:
    """The distinct names, in groups that differ only in case, separators or leading zeros.

    `B17-001` goes with both `b17_1` and `B17001`, but `1-12` is not `11-2`.
    """
    groups: dict[str, list[str]] = defaultdict(list)
    for name in dict.fromkeys(names):
        groups[_plain(name, between_numbers="-")].append(name)
    for plain in list(groups):
        run_together = {_plain(name, between_numbers="") for name in groups.get(plain, ())}
        for other in sorted(run_together - {plain}):
            if other in groups:
                groups[plain] += groups.pop(other)
    return list(groups.values())
