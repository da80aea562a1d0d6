"""Applying a model to many slides: finding them, skipping those that are done, and going on past bad ones."""

import json
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from datetime import timedelta
from pathlib import Path
from typing import Any, NamedTuple

from stainshift.cohort.discovery.folders import PLAIN_ENDINGS, SLIDE_ENDINGS
from stainshift.cohort.fingerprints import stat_of
from stainshift.cohort.sheet import read_sheet
from stainshift.config.annotations import folded
from stainshift.core.errors import Problem
from stainshift.core.files import PARTIAL_PREFIX, sha256, write_text
from stainshift.core.hashing import digest
from stainshift.store.models import StoredModel

SHEET_ENDINGS = ".csv", ".tsv", ".txt", ".xlsx"
RECORDS = ".done"


class Image(NamedTuple):
    name: str
    """That of its output."""
    path: Path
    mpp: float | None
    scene: int | None


def is_one_file(inputs: Sequence[Path], output: Path) -> bool:
    """Whether one image is to give one file. Otherwise the output is a folder."""
    first = inputs[0]
    one_image = len(inputs) == 1 and not first.is_dir() and first.suffix.lower() not in SHEET_ENDINGS
    return one_image and bool(output.suffix) and not output.is_dir()


def _name(path: Path) -> str:
    return path.with_suffix("").as_posix().removesuffix(".ome")


def _in_folder(folder: Path, output: Path) -> Iterator[Path]:
    """Without hidden files, earlier outputs and the data folders of MRXS slides."""
    for path in sorted(folder.iterdir()):
        if path.name.startswith(".") or path.resolve() == output.resolve() or (path / RECORDS).is_dir():
            continue
        if path.is_dir() and not (path / "Slidedat.ini").exists():
            yield from _in_folder(path, output)
        elif path.suffix.lower() in {*PLAIN_ENDINGS, *SLIDE_ENDINGS}:
            yield path


def _in_sheet(sheet: Path, stain: str | None) -> Iterator[Image]:
    rows, problems = read_sheet(
        sheet.parent, sheet.name, required=("image", "stain") if stain else ("image",)
    )
    if problems:
        raise Problem(*problems)
    for row in rows:
        if stain is None or folded(row.stain) == folded(stain):
            yield Image(row.sample, sheet.parent / row.image, row.mpp, row.scene)


def find_images(
    inputs: Sequence[Path], output: Path, *, mpp: float | None, scene: int | None, stain: str | None
) -> list[Image]:
    """A sheet's own pixel sizes and scenes come before those of the options."""
    images = []
    for path in inputs:
        if path.suffix.lower() in SHEET_ENDINGS:
            images += [
                own._replace(mpp=own.mpp or mpp, scene=own.scene or scene) for own in _in_sheet(path, stain)
            ]
        elif stain:
            raise Problem(f"--stain chooses among the rows of a sheet, and {path} is none.")
        elif path.is_dir():
            images += [
                Image(_name(own.relative_to(path)), own, mpp, scene) for own in _in_folder(path, output)
            ]
        else:
            images.append(Image(_name(Path(path.name)), path, mpp, scene))
    by_name = defaultdict(list)
    for image in dict.fromkeys(images):
        if Path(image.name).is_absolute() or ".." in Path(image.name).parts:
            raise Problem(f"The sample name '{image.name}' cannot name a file in {output}. Change it.")
        by_name[folded(image.name)].append(image)
    if twins := next((own for own in by_name.values() if len(own) > 1), None):
        raise Problem(
            f"{twins[0].path} and {twins[1].path} would both be written as '{twins[0].name}'. Give a sheet "
            "with a sample column, or only one of them."
        )
    if not by_name:
        raise Problem(f"There is no image{f' of {stain}' * bool(stain)} in {', '.join(map(str, inputs))}.")
    return [own[0] for own in by_name.values()]


def models_key(*folders: Path | None, epoch: int | None = None) -> str:
    """Of their weights and settings."""
    models = [StoredModel(folder) for folder in folders if folder]
    weights = [sha256(model.snapshot(epoch) if epoch else model.weights) for model in models]
    return digest(
        weights, [model.spec_for(epoch).model_dump(mode="json", exclude={"name"}) for model in models]
    )


class Archive:
    """An output folder. A hidden record beside each output says what it was made from."""

    def __init__(self, folder: Path, ending: str, key: object) -> None:
        if folder.exists() and not folder.is_dir():
            raise Problem(f"{folder} is a file. For several images, the output is a folder.")
        self.folder, self.ending, self.key = folder, ending, key
        self.failures: list[str] = []
        self.records: dict[str, Any] = {}
        """By name, what `work` returned for the outputs that are up to date."""

    def _one(self, image: Image, work: Callable[[Image, Path], Any]) -> str:
        output, record = (
            self.folder / f"{image.name}{self.ending}",
            self.folder / RECORDS / f"{image.name}{self.ending}.json",
        )
        if not image.path.is_file():
            raise Problem(f"{image.path} is missing.")
        key = digest(self.key, stat_of(image.path), image.mpp, image.scene)
        known = json.loads(record.read_bytes()) if record.is_file() and output.is_file() else {}
        if known.get("key") == key:
            self.records[image.name] = known["found"]
            return "done already"
        record.unlink(missing_ok=True)
        for partial in output.parent.glob(f"{PARTIAL_PREFIX}*"):  # A killed run's.
            if partial.name.split("-", 2)[-1] == output.name:
                partial.unlink()
        found = work(image, output)
        write_text(record, json.dumps({"key": key, "found": found}))
        self.records[image.name] = found
        return "written"

    def fill(self, images: Sequence[Image], work: Callable[[Image, Path], Any]) -> None:
        started, written = time.monotonic(), 0
        for number, image in enumerate(images, 1):
            try:
                outcome = self._one(image, work)
            except (Problem, PermissionError) as problem:
                self.failures.append(f"{image.path}: {problem}")
                outcome = "failed"
            written += outcome == "written"
            left = (time.monotonic() - started) / max(written, 1) * (len(images) - number)
            time_left = (
                f", about {timedelta(seconds=round(left))} left" if outcome == "written" and left else ""
            )
            print(f"{number} of {len(images)}: {image.name} {outcome}{time_left}", file=sys.stderr)

    def summary(self) -> str:
        done, failed = len(self.records), len(self.failures)
        lines = [f"{self.folder} holds the outputs of {done} of {done + failed} images."]
        return "\n".join(
            [*lines, *(["These failed:"] if self.failures else []), *(f"- {own}" for own in self.failures)]
        )
