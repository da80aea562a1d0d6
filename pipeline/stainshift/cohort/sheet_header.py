"""The columns of a sample sheet, and finding its header however that is spelt."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import count

from stainshift.core.errors import Problem

REQUIRED = ("image", "stain", "patient", "split")
OPTIONAL = ("sample", "annotation", "mpp", "scene", "label", "pair", "fold", "annotated_classes")
DESCRIBING = ("split", "label", "pair", "fold")
HEADER_ROWS = 50
"""The header is looked for among so many rows at the top."""


def _letters(heading: str) -> str:
    folded = unicodedata.normalize("NFKC", heading).casefold()
    kept = (sign for sign in folded if unicodedata.category(sign) not in ("Cf", "Pc", "Pd"))
    return re.sub(r"[\s.:*]", "", "".join(kept))


COLUMNS = {_letters(name): name for name in (*REQUIRED, *OPTIONAL)}


def column_names(line: Sequence[str]) -> list[str]:
    """Return the headings without case and separators. `Annotated classes` gives `annotated_classes`."""
    return [COLUMNS.get(letters, letters) for letters in map(_letters, line)]


def other_columns(line: Sequence[str]) -> dict[int, str]:
    """Return by position the headings of the columns that describe a sample, besides its patient and stain.

    A heading that is repeated gets a number. A column without one is left out.
    """
    others: dict[int, str] = {}
    for position, (heading, name) in enumerate(zip(line, column_names(line), strict=True)):
        if heading and (name in DESCRIBING or name not in COLUMNS.values()):
            numbered = (f"{heading}_{number}" for number in count(2))
            is_repeat = heading in others.values()
            free = (other for other in numbered if other not in line and other not in others.values())
            others[position] = next(free) if is_repeat else heading
    return others


def known_columns(line: Sequence[str]) -> int:
    return len(COLUMNS.keys() & map(_letters, filter(None, line)))


def header_index(table: Sequence[Sequence[str]]) -> int:
    """Return the index of the row that names the most columns. A title may stand above it."""
    return max(range(min(len(table), HEADER_ROWS)), key=lambda index: known_columns(table[index]), default=0)


def checked_header(
    line: Sequence[str], file_name: str, required: Sequence[str], used: Sequence[str]
) -> list[str]:
    """Return the columns' names, unless one is missing, is there twice, or is nearly one that is used."""
    header = column_names(line)
    problems = [f"{file_name} has no '{name}' column. Add it." for name in required if name not in header]
    problems += [
        f"{file_name} has the column '{name}' twice. Keep one." for name in used if header.count(name) > 1
    ]
    for name in (name for name in used if name in OPTIONAL and name not in header):
        nearly = re.compile(rf"{_letters(name).removesuffix('es')}s?(file|path|[(\[].*)?")
        problems += [
            f"{file_name} has a column '{heading}', which would be ignored. Name it '{name}'."
            for heading, letters in zip(line, header, strict=True)
            if nearly.fullmatch(letters)
        ]
    if problems:
        raise Problem(*problems)
    return header
