"""An image with its tissue mask and outlines drawn on it, for spotting a misread file."""

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd
from PIL import Image

from stainshift.report.outlines import outlined
from stainshift.report.results import Results

MANY_THUMBNAILS, SMALLER_PX = 300, 200
"""With more than so many, each is made smaller, so that the page stays light."""


@dataclass(frozen=True)
class Thumbnail:
    sample: str
    picture: Image.Image
    large: str | None
    """The path of a large one, from the page."""


def thumbnails(results: Results) -> Iterator[Thumbnail]:
    rows = results.pictures.of_kind("thumbnail").to_dict("records")
    for row in rows:
        rgb, overlay = results.pictures.load(row["file"]), results.pictures.load(row["overlay"])
        picture = Image.fromarray(outlined(rgb, overlay[..., 0], overlay[..., 1] > 0))
        if len(rows) > MANY_THUMBNAILS:
            picture.thumbnail((SMALLER_PX, SMALLER_PX))
        large = f"{results.files.pictures.name}/{row['large']}" if pd.notna(row.get("large")) else None
        yield Thumbnail(row["sample"], picture, large)
