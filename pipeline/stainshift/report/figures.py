"""Drawing every figure that the study's results allow."""

from collections.abc import Iterator
from pathlib import Path

import matplotlib
import pandas as pd
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.text import Text
from PIL import Image

from stainshift.report import (
    choice_figure,
    gallery_figures,
    likelihood_figures,
    probe_figures,
    score_figures,
    task_figures,
    training_figures,
)
from stainshift.report.results import FLAGGED, FLAGGED_MEANS, Results
from stainshift.report.style import GREY, Drawing, matplotlib_settings
from stainshift.study.files import replacing
from stainshift.study.tidy import write_csv

DRAWERS = (
    score_figures.draw_mds1,
    score_figures.draw_epochs,
    choice_figure.draw_scores_against_f1,
    gallery_figures.draw_stains,
    gallery_figures.draw_overviews,
    gallery_figures.draw_galleries,
    gallery_figures.draw_seeds,
    gallery_figures.draw_epochs,
    probe_figures.draw_inventions,
    probe_figures.draw_reconstructions,
    likelihood_figures.draw_real_likelihoods,
    likelihood_figures.draw_translated_likelihoods,
    likelihood_figures.draw_generated_tiles,
    task_figures.draw_pairs,
    task_figures.draw_worst_pairs,
    task_figures.draw_dye_images,
    task_figures.draw_histograms,
    task_figures.draw_varied_dyes,
    task_figures.draw_normalised,
    task_figures.draw_confusion,
    training_figures.draw_training_curves,
)
PREVIEWS = "previews"
"""The folder of the smaller copies that the page holds."""
PREVIEW_DPI = 190


def drawings(results: Results) -> Iterator[Drawing]:
    for drawing in (drawing for draw in DRAWERS for drawing in draw(results)):
        flagged = any(FLAGGED in text.get_text() for text in drawing.figure.findobj(Text))
        if note := " ".join([FLAGGED_MEANS] * flagged + [results.caveat]).strip():
            drawing.figure.suptitle(note, x=0.995, ha="right", size="small", color=GREY, wrap=True)
        yield drawing


def _save(results: Results, drawing: Drawing) -> None:
    """One rendering serves all the raster formats."""
    figure, folder, dpi = drawing.figure, results.files.figures, results.settings.dpi
    figure.set_dpi(dpi)
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    figure.set_layout_engine("none")
    picture = Image.frombuffer("RGBA", canvas.get_width_height(), canvas.buffer_rgba().tobytes()).convert(
        "RGB"
    )
    for ending in results.settings.formats:
        with replacing(folder / f"{drawing.name}.{ending}") as partial:
            if ending in ("png", "tiff"):
                picture.save(partial, dpi=(dpi, dpi), compress_level=3, compression="tiff_lzw")
            else:
                figure.savefig(partial)
    picture.thumbnail((min(figure.get_figwidth(), 8) * PREVIEW_DPI, picture.height))
    with replacing(folder / PREVIEWS / f"{drawing.name}.webp") as partial:
        picture.save(partial, quality=85, method=2)


def write_figures(results: Results) -> list[Path]:
    """Each figure in the settings' formats, and their captions in `index.csv`."""
    folder, rows = results.files.figures, []
    with matplotlib.rc_context(matplotlib_settings(results.settings)):
        for drawing in drawings(results):
            _save(results, drawing)
            share = drawing.figure.get_figwidth() / results.settings.width_in
            rows.append((drawing.name, drawing.section, drawing.caption, share))
    write_csv(folder / "index.csv", pd.DataFrame(rows, columns=["name", "section", "caption", "width_share"]))
    return sorted(folder.rglob("*.*"))
