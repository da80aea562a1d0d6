"""Telling when two spellings name one patient."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from decimal import Decimal

from stainshift.cohort.spoilt_cells import number_in


def _is_separator(character: str) -> bool:
    """Spaces, punctuation of any script, invisible characters, and the start of a cell such as `="007"`."""
    return unicodedata.category(character)[0] in "ZPC" or character in "\N{MINUS SIGN}="


def _plain(name: str, *, between_numbers: str) -> str:
    """The name without case, separators and leading zeros."""
    folded = unicodedata.normalize("NFKC", name).casefold()
    spaced = "".join(" " if _is_separator(character) else character for character in folded)
    joined = re.sub(r"(?<=\d) +(?=\d)", between_numbers, spaced).replace(" ", "")
    return re.sub(r"(?<!\d)0+(?=\d)", "", joined) or name


def spellings(names: Iterable[str]) -> list[list[str]]:
    """Return the distinct names, in groups that differ only in case, separators, leading zeros or as numbers.

    `B17-001` goes with both `b17_1` and `B17001`, but `1-12` is not `11-2`. `12.0` goes with `12` and
    `1.2E+01`, but not with `120`.
    """
    groups: dict[str, list[str]] = defaultdict(list)
    for name in dict.fromkeys(names):
        groups[_plain(name, between_numbers="-")].append(name)
    joined_to: dict[str, str] = {}

    def group_of(plain: str) -> str:
        while plain in joined_to:
            plain = joined_to[plain]
        return plain

    first_with_number: dict[Decimal, str] = {}
    for plain, alike in groups.items():
        others = {_plain(re.sub(r"(?<=\d)[.,]00?$", "", name), between_numbers="") for name in alike}
        numbers = (number for name in alike if (number := number_in(name)) is not None)
        others |= {first_with_number.setdefault(number, plain) for number in numbers}
        for other in sorted(others):
            if other in groups and group_of(other) != group_of(plain):
                joined_to[group_of(other)] = group_of(plain)
    joined = {plain: list(alike) for plain, alike in groups.items() if plain not in joined_to}
    for plain in joined_to:
        joined[group_of(plain)] += groups[plain]
    return list(joined.values())
