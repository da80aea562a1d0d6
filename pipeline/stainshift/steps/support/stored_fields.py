"""The file in which `outline_fields` stores a stain's fields."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from stainshift.core.files import replacing
from stainshift.slides.slide import Window
from stainshift.slides.tissue.mask import Mask


class Field(NamedTuple):
    image: int
    """Its position among the job's samples."""
    area: Window
    tissue: Mask
    objects: np.ndarray
    """What the pretrained segmenter finds on the real field."""
    features: np.ndarray


def write_fields(path: Path, fields: list[Field]) -> None:
    arrays: dict[str, Any] = {"places": [(field.image, *vars(field.area).values()) for field in fields]}
    for number, field in enumerate(fields):
        arrays |= {f"{name}-{number}": getattr(field, name) for name in Field._fields[2:]}
    with replacing(path) as partial:
        np.savez_compressed(partial, **arrays)


def read_fields(path: Path) -> list[Field]:
    with np.load(path) as arrays:
        return [
            Field(image, Window(*area), *(arrays[f"{name}-{number}"] for name in Field._fields[2:]))
            for number, (image, *area) in enumerate(arrays["places"].tolist())
        ]
