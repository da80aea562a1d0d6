"""Reading patients from the names of files and folders, without taking a marker such as p53 for one."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import PurePath

from stainshift.cohort.patients import spellings

PATIENT = re.compile(
    r"(?<![a-z0-9])(?:tcga-\w{2}-\w{4}|(?:p|pt|pat|patient|case|subject)[-_ .]?\d+)(?![a-z0-9])",
    re.IGNORECASE,
)
MARKERS = {
    14,
    15,
    16,
    18,
    19,
    21,
    24,
    27,
    38,
    40,
    50,
    53,
    57,
    62,
    63,
    65,
    70,
    73,
    75,
    80,
    120,
    130,
    300,
    501,
    504,
}
"""The proteins that pathologists stain for and call `p` with a number."""
TUMOUR_STAGE = re.compile(r"pT[0-4]")
ACCESSION_NUMBER = re.compile(r"\d{3}|\d[-_.]\d")
LEADING_ACCESSION_NUMBER = re.compile(
    r"(?:[a-z]{1,2}[-_ ]?(?:\d{2}|20\d{2})[-_.]\d{3,}|\d{2}-\d{4,}|[a-z]{0,2}[1-9]\d{4,6})(?![a-z0-9])",
    re.IGNORECASE,
)
"""A laboratory's number for a case, such as B21-0402 or 21002. `0007`, `IMG_0402` and dates are none."""
DATE = re.compile(r"\d{2}(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])")


def accession_number(name: str) -> str:
    found = LEADING_ACCESSION_NUMBER.match(name)
    return found[0] if found and not DATE.fullmatch(found[0]) else ""


@dataclass(frozen=True)
class _Word:
    """A part of a name that has the form of a patient's."""

    text: str
    depth: int
    """0 in the file's name, 1 in its folder's, and so on."""
    before: str

    @property
    def number(self) -> int | None:
        """The number, if the word has the form of a marker such as `p53`. `P007` does not."""
        found = re.fullmatch(r"p[-_ .]?([1-9]\d*)", self.text)
        return int(found[1]) if found else None

    @property
    def place(self) -> tuple[int, str]:
        """Where the word stands in a path: its depth, and the letters before it."""
        return self.depth, re.sub(r"[\W\d_]", "", self.before)

    @property
    def follows_an_accession_number(self) -> bool:
        return self.number is not None and ACCESSION_NUMBER.search(self.before) is not None


def _words(path: PurePath) -> list[_Word]:
    return [
        _Word(found[0].casefold(), depth, part[: found.start()].casefold())
        for depth, part in enumerate(reversed(path.parts))
        for found in PATIENT.finditer(part)
        if not TUMOUR_STAGE.fullmatch(found[0])
    ]


class PatientNames:
    """Finds the patients in a set of paths.

    `P53` is a patient only where the other names have a `P52` or the like in the same place.
    """

    def __init__(self, paths: Iterable[PurePath]) -> None:
        self._numbered_places = {
            word.place
            for path in paths
            for word in _words(path)
            if re.fullmatch(r"p\W?_?\d+", word.text)
            and word.number not in MARKERS
            and not word.follows_an_accession_number
        }

    def _is_marker(self, word: _Word) -> bool:
        numbered = word.place in self._numbered_places and not word.follows_an_accession_number
        return word.number in MARKERS and not numbered

    def markers_in(self, path: PurePath) -> list[str]:
        return list(dict.fromkeys(f"p{word.number}" for word in _words(path) if self._is_marker(word)))

    def _patient_words(self, path: PurePath) -> list[_Word]:
        return [w for w in _words(path) if not self._is_marker(w) and not w.follows_an_accession_number]

    def names_any(self, path: PurePath) -> bool:
        return bool(self._patient_words(path))

    def patient_in(self, path: PurePath) -> str:
        """The patient in the file's name or, failing that, the nearest folder's. Empty if in doubt."""
        words = self._patient_words(path)
        patients = spellings(word.text for word in words if word.depth == words[0].depth)
        return patients[0][0] if len(patients) == 1 else ""
