"""Finding and checking the images that another tool has translated."""

from collections import defaultdict
from pathlib import Path

from stainshift.cohort.fingerprints import fingerprint
from stainshift.cohort.samples import GivenImage, Sample
from stainshift.config.annotations import folded
from stainshift.config.outside import ImagesSettings
from stainshift.core.code_keys import code_key
from stainshift.core.errors import Problem
from stainshift.core.hashing import digest
from stainshift.formats.files import is_image
from stainshift.launch.given_extent import pixel_sizes, resembles
from stainshift.launch.inspection import Cache
from stainshift.slides.slide import Slide
from stainshift.slides.stretched import view_of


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
        if is_image(inside) and len(inside.parts) > 1 and not inside.name.startswith("."):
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
            slide = Slide(original, sample.mpp, sample.scene)
            mpp, row_mpp = pixel_sizes(self.folder / file.path, slide, self.mpp)
            alike = resembles(slide.at(self.mpp), view_of(self.folder / file.path, mpp, row_mpp, self.mpp))
            self.cache.given[key] = GivenImage(file=file, mpp=mpp, row_mpp=row_mpp, resembles=alike)
        return self.cache.given[key].model_copy(update={"file": file})
