"""The data behind the page's slider between a real patch and its translations."""

import base64
import io
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from stainshift.config.study import UNTRANSLATED
from stainshift.report.cells import Cells
from stainshift.report.cohort import SPLIT_NAMES
from stainshift.report.figures.galleries import Examples
from stainshift.report.figures.montage import Picture
from stainshift.report.figures.style import scale_length
from stainshift.report.outlines import draw_rim, outline_colours
from stainshift.report.results import Results

OUTLINES_PX = 480


def data_uri(picture: Image.Image, *, lossless: bool = False) -> str:
    content = io.BytesIO()
    picture.save(content, "WEBP", quality=85, lossless=lossless, method=1)
    return f"data:image/webp;base64,{base64.b64encode(content.getvalue()).decode()}"


def _layers(results: Results, picture: Picture) -> dict[str, str]:
    layers = {"picture": data_uri(Image.fromarray(results.pictures.load(picture["file"])))}
    if pd.notna(picture["overlay"]):
        small = Image.fromarray(results.pictures.load(picture["overlay"]))
        overlay = np.asarray(small.resize((OUTLINES_PX, OUTLINES_PX), Image.Resampling.NEAREST))
        rgba = np.zeros((OUTLINES_PX, OUTLINES_PX, 4), np.uint8)
        for number in reversed(range(1, results.study.unet.outputs)):
            for channel, colour in enumerate(outline_colours(number)):
                draw_rim(rgba, overlay[..., channel] == number, colour)
        layers["outlines"] = data_uri(Image.fromarray(rgba), lossless=True)
    return layers


def slider_data(results: Results) -> list[dict[str, Any]]:
    """For each direction its methods, the first of which is `untranslated`, with their examples."""
    cells, directions = Cells(results, results.scores), []
    for pictures in Examples.of(results, results.design.all_directions):
        direction, methods = pictures.direction, []
        split = results.cohort.first_split(direction.image_stain) or "test"
        for method in pictures.values("method"):
            examples = (pictures.find(example, method) for example in pictures.values("example"))
            cell = cells(direction, method, split)
            score = f"{SPLIT_NAMES[split]} F1 {cell.mean:.3f}" if cell.runs else "not scored"
            methods.append(
                {
                    "name": results.marks.title(method, direction),
                    "failure": results.checks.failure_numbers.get((direction, method)),
                    "score": score,
                    "flags": results.checks.flags(direction, method),
                    "examples": [_layers(results, picture) for picture in examples if picture],
                }
            )
        if pictures.values("method") != [UNTRANSLATED]:
            first = pictures.rows[0]
            length_um, share = scale_length(len(results.pictures.load(first["file"])), first["mpp"])
            scale = {"label": f"{length_um:g} µm", "share": share}
            directions.append({"name": str(direction), "methods": methods, "scale": scale})
    return directions
