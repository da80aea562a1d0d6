"""Opening each row's files to learn their facts. What has not changed is taken from a cache."""

import os
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from stainshift.cohort.fingerprints import fingerprint, stat_of
from stainshift.cohort.samples import Facts, File, GivenImage, Sample
from stainshift.cohort.sheet import Row
from stainshift.config.annotations import folded
from stainshift.config.outside import OnnxFacts
from stainshift.config.study import Study
from stainshift.core.code_keys import code_key
from stainshift.core.errors import Problem
from stainshift.core.garbage import collector_paused
from stainshift.core.hashing import digest
from stainshift.core.labels import MOST_PARTLY_ANNOTATED
from stainshift.core.records import Frozen
from stainshift.plan.plan import STATE

CACHE = STATE / "fingerprints.json"
MAX_READERS = 4
FROM_ROW = "sample", "patient", "stain", "split", "scene", "label", "pair", "fold"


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
    without_copies: dict[str, bool] = {}
    """The hash of the images and splits among which no altered copy was found."""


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

    def attempt(row: Row, *, may_read: bool = True) -> Sample | list[str] | None:
        try:
            return _sample(folder, study, row, cache, reading, may_read=may_read)
        except Problem as problem:
            return [row.fault(message) for message in problem.messages]

    with collector_paused():  # Threads would only slow the rows that need no more than the cache.
        known = [attempt(row, may_read=False) for row in rows]
    with ThreadPoolExecutor(min(MAX_READERS, os.cpu_count() or 1)) as pool:
        read = pool.map(attempt, [row for row, outcome in zip(rows, known, strict=True) if outcome is None])
        outcomes = [next(read) if outcome is None else outcome for outcome in known]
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


def _fingerprints(folder: Path, paths: list[str], cache: Cache) -> list[File]:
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
    return files


def _untouched(folder: Path, paths: list[str], cache: Cache) -> list[File] | None:
    """Return the files as the cache has them, if all are there with the same size and dates."""
    files = [cache.files[path] for path in paths if path in cache.files]
    with suppress(OSError):
        if len(files) == len(paths) and all(file.stat == stat_of(folder / file.path) for file in files):
            return files
    return None


def _sample(
    folder: Path, study: Study, row: Row, cache: Cache, reading: str, *, may_read: bool
) -> Sample | None:
    """Return the row's sample, or None if that takes reading a file and it may not."""
    paths = [path for path in (row.image, row.annotation) if path]
    files = (_fingerprints if may_read else _untouched)(folder, paths, cache)
    if files is None:
        return None
    contents = [(file.fingerprint, file.path.rpartition("/")[2]) for file in files]
    key = digest(reading, row.mpp, row.scene, contents)
    if key not in cache.facts:
        if not may_read:
            return None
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
    facts = cache.facts[key]
    # A record holds the names of the fields that it was given, which for many patches is most of its memory.
    named = {name: getattr(facts, name) for name in facts.model_fields_set}
    named |= {name: value for name in FROM_ROW if (value := getattr(row, name)) is not None}
    if row.annotated_classes:
        named["unannotated"] = _unannotated(row, study.class_names)
    if study.whole_slides.segment:
        named["other_cells"] = row.other_cells
    scenes = (None, 1) if row.scene in (None, 1) else (row.scene,)
    if facts.predicted_on and {*facts.predicted_on} - {*map(files[0].scene_hash, scenes)}:
        raise Problem(
            f"{row.annotation} has outlines that a segmenter found on another image than {row.image}. Name "
            "the file that was corrected for this image, or the very image that was segmented."
        )
    annotation = files[1] if row.annotation and facts.checked_px != 0 else None
    return Sample(**named, image=files[0], annotation=annotation)
