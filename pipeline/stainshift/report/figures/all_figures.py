"""Drawing every figure that the study's results allow."""

from collections.abc import Iterator
from dataclasses import replace

import matplotlib
import pandas as pd
from matplotlib.backends.backend_agg import FigureCanvasAgg
from PIL import Image

from stainshift.core.csv_files import write_csv
from stainshift.core.files import replacing
from stainshift.report.figures import (
    by_class,
    galleries,
    hallucination,
    likelihoods,
    opening,
    quality_checks,
    running,
    scores,
    tasks,
    training,
)
from stainshift.report.figures.layout import PAGE_WIDTH_IN
from stainshift.report.figures.style import Drawing, matplotlib_settings
from stainshift.report.results import Results

DRAWERS = (
    opening.draw_tissue,
    opening.draw_gains,
    scores.draw_mds1,
    by_class.draw_classes,
    scores.draw_epochs,
    scores.draw_label_free_scores,
    scores.draw_realism,
    galleries.draw_stains,
    galleries.draw_overviews,
    galleries.draw_galleries,
    galleries.draw_seeds,
    galleries.draw_epochs,
    quality_checks.draw_failures,
    quality_checks.draw_notes,
    quality_checks.draw_inventions,
    hallucination.draw_changed_objects,
    quality_checks.draw_reconstructions,
    likelihoods.draw_real_likelihoods,
    likelihoods.draw_translated_likelihoods,
    likelihoods.draw_generated_tiles,
    tasks.draw_pairs,
    tasks.draw_worst_pairs,
    tasks.draw_dye_images,
    tasks.draw_histograms,
    tasks.draw_varied_dyes,
    tasks.draw_normalised,
    tasks.draw_confusion,
    training.draw_training_curves,
    running.draw_running_trainings,
)
BY_CLASS = scores.draw_epochs, scores.draw_label_free_scores, scores.draw_realism
PREVIEWS = "previews"
"""The folder of the smaller copies that the page holds."""
PREVIEW_DPI = 190


def drawings(results: Results) -> Iterator[Drawing]:
    for draw in DRAWERS:
        yield from draw(results)
    for number, view in enumerate(results.class_views, 1):
        for drawing in (drawing for draw in BY_CLASS for drawing in draw(view)):
            name, caption = f"{drawing.name}_class{number}", f"{view.one_class} alone. {drawing.caption}"
            yield replace(drawing, name=name, section=f"class {number}", caption=caption)


def save_figure(results: Results, drawing: Drawing) -> None:
    """Write a figure in each format, its preview, and a plot's values. One rendering serves all rasters."""
    figure, folder, dpi = drawing.figure, results.files.figures, results.settings.dpi
    figure.set_dpi(dpi)
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    picture = Image.frombuffer("RGBA", canvas.get_width_height(), canvas.buffer_rgba().tobytes()).convert(
        "RGB"
    )
    for ending in results.settings.formats:
        with replacing(folder / f"{drawing.name}.{ending}") as partial:
            if ending in ("png", "tiff"):
                picture.save(partial, dpi=(dpi, dpi), compress_level=3, compression="tiff_lzw")
            else:
                figure.savefig(partial)
    if drawing.values is not None:
        write_csv(folder / f"{drawing.name}.csv", drawing.values)
    margin_px = int(dpi * (figure.get_figwidth() - drawing.filled_in) / 2)
    picture = picture.crop((margin_px, 0, picture.width - margin_px, picture.height))
    picture.thumbnail((min(drawing.filled_in, 8) * PREVIEW_DPI, picture.height))
    with replacing(folder / PREVIEWS / f"{drawing.name}.webp") as partial:
        picture.save(partial, quality=85, method=2)


def write_figures(results: Results) -> None:
    """Write each figure in the settings' formats, and their captions in `index.csv`."""
    folder, rows = results.files.figures, []
    with matplotlib.rc_context(matplotlib_settings(results.settings)):
        for drawing in drawings(results):
            save_figure(results, drawing)
            share = drawing.filled_in / max(PAGE_WIDTH_IN, results.settings.width_in)
            rows.append((drawing.name, drawing.section, drawing.caption, share))
    write_csv(folder / "index.csv", pd.DataFrame(rows, columns=["name", "section", "caption", "width_share"]))
