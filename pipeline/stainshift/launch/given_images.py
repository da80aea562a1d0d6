"""Finding and checking the images that another tool has translated."""

import math
from collections import defaultdict
from pathlib import Path

import numpy as np

from stainshift.cohort.discovery.folders import PLAIN_ENDINGS, SLIDE_ENDINGS
from stainshift.cohort.fingerprints import fingerprint
from stainshift.cohort.samples import GivenImage, Sample
from stainshift.config.annotations import folded
from stainshift.config.outside import ImagesSettings
from stainshift.core.code_keys import code_key
from stainshift.core.errors import Problem
from stainshift.core.hashing import digest
from stainshift.launch.inspection import Cache
from stainshift.scoring.quality_checks import CHECKS, structure_kept
from stainshift.slides.slide import NoPixelSize, Slide, Window

ENDINGS = {*PLAIN_ENDINGS, *SLIDE_ENDINGS, ".webp"}
COMPARED_PX, COMPARED_ACROSS = 96, 12


def _pixel_size(path: Path, sample: Sample, study_mpp: float) -> float:
    """The µm per pixel at which the translation covers its original. A pixel may be lost to rounding."""
    slide = Slide(path, 1)

    def covers(mpp: float) -> bool:
        sides = (slide.width, sample.width), (slide.height, sample.height)
        return all(abs(own - original * sample.mpp / mpp) < 1 for own, original in sides)

    for mpp in (sample.mpp, study_mpp):
        if covers(mpp):
            return mpp
    try:
        stated = Slide(path).mpp
    except NoPixelSize:
        stated = None
    by_size = sample.mpp * (sample.width + sample.height) / (slide.width + slide.height)
    if stated and covers(stated):
        return stated
    if covers(by_size) and math.isclose(stated or by_size, by_size, rel_tol=0.005):
        return by_size
    own = f"{slide.width:,} × {slide.height:,} px" + (f" of {stated:g} µm" if stated else "")
    raise Problem(
        f"{path.name} has {own}, which is not the extent of its original's {sample.width:,} × "
        f"{sample.height:,} px of {sample.mpp:g} µm. Translate the whole image, without cropping or padding."
    )


def _resembles(original: Slide, translated: Slide, mpp: float) -> bool:
    """Whether it keeps the structure of patches on a grid, as the quality checks measure that."""
    views = original.at(mpp), translated.at(mpp)
    side_px = min(COMPARED_PX, views[0].width, views[0].height)
    columns, rows = (
        np.linspace(0, size - side_px, min(COMPARED_ACROSS, 2 * size // side_px - 1)).astype(int).tolist()
        for size in (views[0].width, views[0].height)
    )
    windows = [Window(x, y, side_px, side_px) for y in rows for x in columns]
    before, after = (np.stack([view.read(window) for window in windows]) for view in views)
    has_structure = not math.isnan(structure_kept(before, before))
    return structure_kept(before, after) >= CHECKS["loses the structure"].limit or not has_structure


class GivenImages:
    """The files of one method."""

    def __init__(self, folder: Path, settings: ImagesSettings, mpp: float, cache: Cache) -> None:
        self.folder, self.mpp, self.cache = folder, mpp, cache
        self.root = Path(settings.images).expanduser()
        self.paths: dict[tuple[str, str], list[str]] = defaultdict(list)
        """By folded stain and sample."""
        self.stains = {folded(path.name) for path in (folder / self.root).glob("*/")}
        for stain in (folder / self.root).glob("*/"):
            for path in sorted(stain.rglob("*")):
                self._index(self.paths, path.relative_to(folder / self.root))
        self.known: dict[tuple[str, str], list[str]] = defaultdict(list)
        for known in map(Path, cache.files):
            if known.is_relative_to(self.root):
                self._index(self.known, known.relative_to(self.root))

    def _index(self, index: dict[tuple[str, str], list[str]], inside: Path) -> None:
        if inside.suffix.lower() in ENDINGS and len(inside.parts) > 1 and not inside.name.startswith("."):
            sample = Path(*inside.parts[1:]).with_suffix("").as_posix().removesuffix(".ome")
            index[folded(inside.parts[0]), sample].append(str(self.root / inside))

    def of(self, sample: Sample, stain: str) -> GivenImage | None:
        """One that is away with its original is taken as unchanged, so that figures need no slides."""
        original, name = self.folder / sample.image.path, (folded(stain), sample.sample)
        paths = self.paths.get(name) or ([] if original.is_file() else self.known.get(name, [])[-1:])
        if not paths:
            return None
        if len(paths) > 1:
            raise Problem(f"{' and '.join(paths)} are both translations of {sample.sample}. Keep one.")
        file = self.cache.files[paths[0]] = fingerprint(self.folder, paths[0], self.cache.files.get(paths[0]))
        key = digest(file.fingerprint, sample.content(labelled=False), self.mpp, code_key(__name__))
        if key not in self.cache.given:
            mpp = _pixel_size(self.folder / file.path, sample, self.mpp)
            slides = Slide(original, sample.mpp, sample.scene), Slide(self.folder / file.path, mpp)
            self.cache.given[key] = GivenImage(file=file, mpp=mpp, resembles=_resembles(*slides, self.mpp))
        return self.cache.given[key].model_copy(update={"file": file})
