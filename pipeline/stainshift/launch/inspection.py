"""Opening each row's files to learn their facts. What has not changed is taken from a cache."""

import os
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from pydantic import ValidationError

from stainshift.cohort.fingerprints import fingerprint
from stainshift.cohort.samples import Facts, File, GivenImage, Sample
from stainshift.cohort.sheet import Row
from stainshift.config.annotations import folded
from stainshift.config.outside import OnnxFacts
from stainshift.config.study import Study
from stainshift.core.code_keys import code_key
from stainshift.core.errors import Problem
from stainshift.core.hashing import digest
from stainshift.core.labels import MOST_PARTLY_ANNOTATED
from stainshift.core.records import Frozen
from stainshift.plan.plan import STATE

CACHE = STATE / "fingerprints.json"
MAX_READERS = 4


class Cache(Frozen):
    """What earlier checks found. It lies outside `work/`, so that planning needs no slides."""

    files: dict[str, File] = {}
    facts: dict[str, Facts] = {}
    given: dict[str, GivenImage] = {}
    weights_files: dict[str, tuple[str, ...]] = {}
    """By the hash of an ONNX file."""
    networks: dict[str, tuple[OnnxFacts, str]] = {}
    """The exported networks that have passed their trial, each with a sentence on what it did."""
    trials: dict[str, tuple[int, str]] = {}
    """The plugins that have passed their trial. Only the keys matter."""


def read_cache(folder: Path) -> Cache:
    try:
        return Cache.model_validate_json((folder / CACHE).read_bytes())
    except (FileNotFoundError, ValidationError):
        return Cache()


def inspect_all(
    folder: Path, study: Study, rows: list[Row], cache: Cache, problems: list[str]
) -> list[Sample]:
    settings = study.model_dump(include={"mpp", "tissue"}), study.annotation_classes.model_dump()
    reading = digest(settings, code_key("stainshift.slides.inspection"))

    def attempt(row: Row) -> Sample | list[str]:
        try:
            return _sample(folder, study, row, cache, reading)
        except Problem as problem:
            return [row.fault(message) for message in problem.messages]

    with ThreadPoolExecutor(min(MAX_READERS, os.cpu_count() or 1)) as pool:
        outcomes = list(pool.map(attempt, rows))
    problems += [message for outcome in outcomes if isinstance(outcome, list) for message in outcome]
    return [outcome for outcome in outcomes if isinstance(outcome, Sample)]


def _unannotated(row: Row, names: tuple[str, ...]) -> tuple[int, ...]:
    """The numbers of the classes that the row's `annotated_classes` leaves out. An empty cell names all."""
    listed = {folded(name) for name in re.split("[;,]", row.annotated_classes) if name.strip()}
    if not listed or not row.annotation:
        return ()
    if unknown := listed - set(map(folded, names)):
        known = f"Its entries are {', '.join(names)}." if names else "Write `classes` as a mapping."
        raise Problem(f"annotated_classes names '{min(unknown)}', which is no entry of `classes`. {known}")
    left_out = tuple(number for number, name in enumerate(names, 1) if folded(name) not in listed)
    if left_out and len(names) > MOST_PARTLY_ANNOTATED:
        raise Problem(
            f"annotated_classes works with up to {MOST_PARTLY_ANNOTATED} classes, not {len(names)}."
        )
    return left_out


def _sample(folder: Path, study: Study, row: Row, cache: Cache, reading: str) -> Sample:
    paths = [path for path in (row.image, row.annotation) if path]
    files, faults = [], []
    for path in paths:
        try:
            files.append(fingerprint(folder, path, cache.files.get(path)))
        except Problem as problem:
            faults += problem.messages
        except OSError as error:
            faults.append(f"{path} cannot be read: {error.strerror}.")
    if faults:
        raise Problem(*faults)
    cache.files.update(zip(paths, files, strict=True))

    key = digest(reading, row.mpp, row.scene, [(file.fingerprint, Path(file.path).name) for file in files])
    if key not in cache.facts:
        if absent := [path for path in paths if not (folder / path).is_file()]:
            raise Problem(f"{absent[0]} is missing, and the changed study needs it. Bring it back.")
        from stainshift.slides.inspection import inspect  # A launch with nothing new imports no reader.

        cache.facts[key] = inspect(
            folder / row.image,
            folder / row.annotation if row.annotation else None,
            slide_mpp=row.mpp,
            scene=row.scene,
            mpp=study.mpp,
            tissue=study.tissue,
            classes=study.annotation_classes,
        )
    named = row.model_dump(include={"sample", "patient", "stain", "split", "scene", "label", "pair", "fold"})
    named["unannotated"] = _unannotated(row, study.class_names)
    named["other_cells"] = row.other_cells if study.whole_slides.segment else ()
    facts = cache.facts[key]
    scenes = (None, 1) if row.scene in (None, 1) else (row.scene,)
    if {*facts.predicted_on} - {*map(files[0].scene_hash, scenes)}:
        raise Problem(
            f"{row.annotation} has outlines that a segmenter found on another image than {row.image}. Name "
            "the file that was corrected for this image, or the very image that was segmented."
        )
    annotation = files[1] if row.annotation and facts.checked_px != 0 else None
    return Sample(**dict(facts), **named, image=files[0], annotation=annotation)
