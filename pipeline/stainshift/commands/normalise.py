"""`stainshift normalise`: bringing any images to one reference's colours."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from stainshift.cohort.fingerprints import fingerprint
from stainshift.commands.any_slide import TIFF_ENDINGS, ending_of
from stainshift.commands.archive import Applied, Archive
from stainshift.config.registry import method_kinds
from stainshift.core.code_keys import code_key
from stainshift.core.errors import Problem
from stainshift.core.hashing import digest
from stainshift.slides.small_images import TIFF, picture_endings
from stainshift.translation.normalised_images import Template, open_at_any_scale
from stainshift.translation.normalising import without_mpp


def output_endings(image: Path) -> tuple[str, ...]:
    """Return the endings that a normalised image may have. The first is its own, if it keeps its format."""
    if endings := picture_endings(image):
        return image.suffix, *endings
    return (ending_of(image), *TIFF_ENDINGS) if image.suffix.lower() in TIFF else TIFF_ENDINGS


def normalise_images(
    inputs: Sequence[Path],
    output: Path,
    *,
    like: Path,
    like_scene: int | None,
    method: str,
    jpeg_quality: int | None,
    mpp: float | None,
    scene: int | None,
    stain: str | None,
) -> bool:
    """Return whether every image was normalised."""
    if not like.exists():
        raise Problem(f"The reference {like} is missing.")
    template = Template.of(open_at_any_scale(like, like_scene)[0], method)

    def write(applied: Applied) -> dict[str, Any]:
        template.write(applied.file, applied.slide, mpp=applied.known_mpp, jpeg_quality=jpeg_quality)
        return {}

    archive = Archive(
        inputs,
        output,
        output_endings,
        mpp=mpp,
        scene=scene,
        stain=stain,
        without_mpp=without_mpp,
        also_read=[like],
    )
    code = code_key(Template.__module__, *method_kinds()[method].model_validate({}).code_modules())
    archive.fill(
        digest(fingerprint(Path(), str(like), None).scene_hash(like_scene), method, jpeg_quality, code), write
    )
    return not archive.failures
