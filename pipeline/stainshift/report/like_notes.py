"""Joining the notes that say the same of several images or stains."""

import re
from collections.abc import Iterable, Sequence
from pathlib import PurePath

from stainshift.cohort.samples import Sample
from stainshift.core.wording import listed

NUMBER = re.compile(r"\d+(?:[.,]\d+)*")


def _joined(notes: Iterable[tuple[str, str, str]]) -> list[str]:
    """Each note comes with its subject, and with its text without what tells it from its likes."""
    alike: dict[str, list[tuple[str, str]]] = {}
    for note, subject, pattern in notes:
        alike.setdefault(pattern, []).append((note, subject))
    said = []
    for (first, _), *others in alike.values():
        subjects = [subject for _, subject in others]
        said.append(f"{first} Likewise for {len(subjects):,} more: {listed(subjects)}." if others else first)
    return said


def image_notes(samples: Iterable[Sample]) -> list[str]:
    """Return the images' notes. Those that differ only in files and numbers are one."""

    def pattern(note: str, sample: Sample) -> str:
        files = (PurePath(file.path).name for file in (sample.image, sample.annotation) if file)
        for name in sorted(files, key=len, reverse=True):
            note = note.replace(name, "")
        return NUMBER.sub("", note)

    return _joined(
        (note, sample.sample, pattern(note, sample)) for sample in samples for note in sample.notes
    )


def study_notes(notes: Iterable[str], names: Sequence[str]) -> list[str]:
    """Return the study's notes. Those that differ only in the name with which they start are one."""
    found = []
    for note in notes:
        subject = max((name for name in names if note.startswith(f"{name} ")), key=len, default="")
        found.append((note, subject, note.removeprefix(subject)))
    return _joined(found)
