"""Applying a model to any slides: skipping those that are done, sparing edits, and going on past bad ones."""

import os
import sys
import time
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from stainshift.commands.any_slide import require_ending, require_free
from stainshift.commands.archive_format_1 import archive_output, is_of_slide
from stainshift.commands.archive_images import Endings, Image, Origin, find_images, is_one_image
from stainshift.commands.archive_threads import side_by_side
from stainshift.config.plugins import is_plugin, source_key
from stainshift.core.code_keys import code_key
from stainshift.core.errors import Problem
from stainshift.core.files import PARTIAL_PREFIX, sha256
from stainshift.core.hashing import digest
from stainshift.core.wording import counted, duration
from stainshift.slides.slide import NoPixelSize, Slide
from stainshift.store.models import StoredModel
from stainshift.store.outputs import Output, Source

WRITTEN, DONE, KEPT, FAILED = "written", "done already", "kept as you edited it", "failed"


class Applied(NamedTuple):
    """One image with its output."""

    slide: Slide
    content: str
    """Names the image's pixels, whatever their file is called."""
    file: Path
    known_mpp: float | None
    """The slide's pixel size, unless that is only assumed."""


class Done(NamedTuple):
    image: Image
    content: str
    file: Path
    details: dict[str, Any]
    """Those of its record, or of the user's edit."""


Write = Callable[[Applied], dict[str, Any]]
"""Writes an image's file, and returns the details for its record. Several threads call it at once."""
ReadEdited = Callable[[Applied, dict[str, Any]], dict[str, Any]]
"""Given the recorded details of a file that the user has edited, returns those that it has now."""


def models_key(module: str, *folders: Path | None, epoch: int | None = None) -> str:
    """Return a hash of the models' weights and settings, and of the code with which `module` applies them."""
    models = [StoredModel(folder) for folder in folders if folder]
    specs = [model.spec_for(epoch) for model in models]
    return digest(
        [sha256(model.snapshot(epoch) if epoch else model.weights) for model in models],
        [spec.model_dump(mode="json", exclude={"name"}) for spec in specs],
        [source_key(spec.settings) for spec in specs if is_plugin(spec.settings)],
        code_key(module, *(name for spec in specs for name in spec.settings.code_modules())),
    )


class Archive:
    """The outputs of one command: a folder with a file for each image, or one image's file."""

    def __init__(
        self,
        inputs: Sequence[Path],
        output: Path,
        endings: tuple[str, ...] | Endings,
        *,
        mpp: float | None,
        scene: int | None,
        stain: str | None,
        without_mpp: Callable[[Path, int | None], Slide] | None = None,
        also_read: Sequence[Path] = (),
    ) -> None:
        """`mpp` overrides the pixel size of an image that is given alone. Among others, it fills gaps.

        An image that still has none is refused, unless there is a way to open it `without_mpp`. No output
        replaces an image, or a file that the command has `also_read`.
        """
        endings_of = endings if callable(endings) else lambda image: endings
        self.images = find_images(inputs, output, endings_of, scene=scene, stain=stain)
        self.is_one_file = is_one_image(inputs) and bool(output.suffix) and not output.is_dir()
        if is_one_image(inputs):
            self.images = [image._replace(mpp=mpp) for image in self.images]
        if self.is_one_file:
            require_ending(output, endings_of(inputs[0]))
        elif output.exists() and not output.is_dir():
            raise Problem(f"{output} is a file. For several images, the output is a folder.")
        self.folder = output.parent if self.is_one_file else output
        self._output, self._mpp, self._without_mpp = output, mpp, without_mpp
        self._inputs = set(map(os.path.realpath, [*also_read, *(image.path for image in self.images)]))
        self._partial_files = cache(_partial_files)
        self.done: list[Done] = []
        """The images whose outputs are up to date or kept."""
        self.failures: list[str] = []

    def _open(self, image: Image) -> tuple[Slide, float | None]:
        """Return the slide, and its pixel size if that is known."""
        try:
            slide = Slide(image.path, image.mpp, image.scene)
        except NoPixelSize as problem:
            if self._mpp:
                return Slide(image.path, self._mpp, image.scene), self._mpp
            if self._without_mpp:
                return self._without_mpp(image.path, image.scene), None
            raise Problem(f"{problem.fault} Give its µm per pixel with --mpp.") from None
        if self._mpp not in (None, slide.mpp) and not image.mpp:
            print(
                f"Warning: {image.path} states {slide.mpp:g} µm per pixel and keeps that, since --mpp is for "
                "images that state none. To override it, give it alone, or in a sheet with an mpp column.",
                file=sys.stderr,
            )
        return slide, slide.mpp

    def _apply(
        self, image: Image, recipe: str, write: Write, read_edited: ReadEdited | None
    ) -> tuple[str, Done]:
        file = self._output if self.is_one_file else self.folder / f"{image.name}{image.ending}"
        output = archive_output(self.folder, file)
        earlier, origin = Origin.recorded(output), Origin.of(image, output)
        slide, known_mpp = self._open(image)
        applied = Applied(slide, origin.content, file, known_mpp)
        details = output.record.details
        if earlier:
            is_of_this_image = earlier.content == origin.content
        else:
            is_of_this_image = not details or is_of_slide(file, details, applied.slide)
        if output.edited_files() and is_of_this_image and read_edited:
            return KEPT, Done(image, origin.content, file, read_edited(applied, details))
        require_free(output, file, image.path)
        if os.path.realpath(file) in self._inputs:
            raise Problem(f"{file} is one of this command's inputs. Choose another output.")
        may_replace = (
            is_of_this_image or self.is_one_file or (earlier and origin.is_sample_of(earlier, image))
        )
        if file.exists() and not may_replace:
            other = f", {(output.folder / earlier.image.path).resolve()}" if earlier else ""
            raise Problem(
                f"{file} is the output of another slide or scene{other}. Choose another output folder, give "
                "this slide another name in a sheet, or delete that file."
            )
        sources = {
            "the image": origin.content,
            "the pixel size": str(known_mpp),
            "the model or an option": recipe,
        }
        outcome = WRITTEN if output.why_stale(sources.get) else DONE
        if outcome == WRITTEN:
            for partial in self._partial_files(file.parent):
                if partial.name.split("-", 2)[-1] == file.name:
                    partial.unlink(missing_ok=True)
            with output.writing(map(Source._make, sources.items()), origin=origin.model_dump()) as details:
                details |= write(applied)
        elif origin != earlier:  # The image was moved or touched.
            output.save(
                output.record.model_copy(update={"details": details | {"origin": origin.model_dump()}})
            )
        return outcome, Done(image, origin.content, file, output.record.details)

    def _name_corrections_left_behind(self) -> None:
        """Warn of edited files that these slides had under other names."""
        files = {done.content: done.file for done in self.done}
        endings = tuple({image.ending for image in self.images})
        present = {path for path in self.folder.rglob("*") if path.name.endswith(endings)}
        for path in sorted(present - {done.file for done in self.done}):
            output = Output(path.parent, path.name)
            if (origin := Origin.recorded(output)) and origin.content in files and output.edited_files():
                print(
                    f"Warning: you have edited {path}, but that slide's output is now "
                    f"{files[origin.content]}. To use your corrections, copy them over it.",
                    file=sys.stderr,
                )

    def fill(self, recipe: str, write: Write, read_edited: ReadEdited | None = None) -> None:
        """Bring each image's output up to date. `recipe` is a hash of all else that decides the outputs."""
        if self.is_one_file:
            outcome, done = self._apply(self.images[0], recipe, write, read_edited)
            self.done.append(done)
            tables = done.details.get("tables")
            outlines = f"{counted(len(tables['objects']), 'outline')} to " if tables else ""
            print(
                f"Wrote {outlines}{self._output}" if outcome == WRITTEN else f"{self._output} is {outcome}."
            )
            return

        def attempt(image: Image) -> tuple[str, Done | str]:
            try:
                return self._apply(image, recipe, write, read_edited)
            except (Problem, OSError) as problem:
                return FAILED, f"{image.path}: {problem}"

        started, written = time.monotonic(), 0
        with side_by_side(attempt, self.images) as attempts:
            for number, (image, (outcome, result)) in enumerate(zip(self.images, attempts, strict=True), 1):
                if isinstance(result, Done):
                    self.done.append(result)
                else:
                    self.failures.append(result)
                written += outcome == WRITTEN
                left = (time.monotonic() - started) / max(written, 1) * (len(self.images) - number)
                time_left = f", about {duration(left)} left" if outcome == WRITTEN and left else ""
                print(f"{number} of {len(self.images)}: {image.name} {outcome}{time_left}", file=sys.stderr)
        self._name_corrections_left_behind()
        print(f"{self.folder} holds the outputs of {len(self.done)} of {len(self.images)} images.")
        if self.failures:
            print("These failed, and any file under their names is not up to date:")
            print(*(f"- {failure}" for failure in self.failures), sep="\n")


def _partial_files(folder: Path) -> list[Path]:
    """Return what killed runs have left in this folder."""
    return list(folder.glob(f"{PARTIAL_PREFIX}*"))
