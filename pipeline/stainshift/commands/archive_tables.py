"""The tables of an output folder of `segment`, and what the command says about them.

Their record lists the slides, so that segmenting one of them alone can bring the tables up to date.
"""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from stainshift.cohort.patients import spellings
from stainshift.cohort.sheet import UNKNOWN_PATIENT
from stainshift.commands.archive import Done
from stainshift.commands.archive_format_1 import archive_output, tables_output
from stainshift.segmentation.found_tables import MeasuredSlide, write_tables

TO_OPEN_FIRST = 3
Entry = dict[str, Any]
"""A slide in the record. It has `tables` only if it is edited, since its own record holds the others."""


def _entry(folder: Path, done: Done) -> Entry:
    image, tables = done.image, done.details["tables"]
    return {
        "sample": image.name,
        "file": done.file.relative_to(folder).as_posix(),
        "content": done.content,
        "sheet": (image.patient, image.stain, image.other_cells),
        "tables": tables if tables["slides"][0]["edited"] else None,
    }


def _write(folder: Path, entries: list[Entry]) -> None:
    slides = []
    for entry in entries:
        file = folder / entry["file"]
        if tables := entry["tables"] or archive_output(folder, file).record.details.get("tables"):
            slides.append(MeasuredSlide(entry["sample"], file, tables, *entry["sheet"]))
    with tables_output(folder).writing(made_from=None) as details:
        write_tables(folder, slides)
        details["slides"] = entries


def list_slides(folder: Path, slides: Sequence[Done]) -> None:
    """Write the folder's tables, with just these slides."""
    _write(folder, [_entry(folder, done) for done in slides])
    _warn_of_spellings(slides)


def update_listings(done: Done) -> None:
    """Measure one file again in the tables that list it, which are in its folder or one above."""
    done = done._replace(file=done.file.parent.resolve() / done.file.name)
    for folder in done.file.parents:
        output, new = tables_output(folder), _entry(folder, done)
        entries = output.record.details.get("slides", [])
        if entry := next((entry for entry in entries if entry["file"] == new["file"]), None):
            is_same_slide = entry["content"] == new["content"]
            entry |= {"tables": new["tables"]} if is_same_slide else new | {"sample": entry["sample"]}
            _write(folder, entries)
            print(f"The tables in {folder} are up to date with it.")
        elif output.files and folder == done.file.parent:
            print(f"Warning: the tables in {folder} are still an earlier command's.", file=sys.stderr)


def _warn_of_spellings(slides: Sequence[Done]) -> None:
    """Name the patients and stains that `patients.csv` keeps apart although they are spelt nearly alike."""
    pooled = [done.image for done in slides if done.image.patient != UNKNOWN_PATIENT]
    for column in ("patient", "stain"):
        for names in spellings(getattr(image, column) for image in pooled):
            if len(names) > 1:
                print(
                    f"Warning: patients.csv counts {' and '.join(map(repr, names))} as different {column}s. "
                    "If they are one, spell them alike and run again.",
                    file=sys.stderr,
                )


def name_least_confident(slides: Sequence[Done]) -> None:
    """Print the slides to open first. One that is edited has been looked at already."""
    lowest = []
    for done in slides:
        rows = [row for row in done.details["tables"]["slides"] if row.get("confidence") is not None]
        if rows and not rows[0]["edited"]:
            lowest.append((min(row["confidence"] for row in rows), done.file))
    if len(slides) == len(lowest) == 1:
        print(f"Its confidence is {lowest[0][0]:.2f}, on a scale from 0 to 1.")
    elif lowest:
        print("Open these first. They have the lowest confidence, on a scale from 0 to 1:")
        print(
            *(f"  {confidence:.2f}  {file}" for confidence, file in sorted(lowest)[:TO_OPEN_FIRST]), sep="\n"
        )
