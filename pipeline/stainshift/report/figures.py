"""Drawing every figure that the study's results allow."""

from pathlib import Path

import matplotlib
import pandas as pd

from stainshift.report.gallery_figures import draw_galleries
from stainshift.report.likelihood_figures import (
    draw_generated_tiles,
    draw_real_likelihoods,
    draw_translated_likelihoods,
)
from stainshift.report.results import Results
from stainshift.report.score_figures import draw_mds1
from stainshift.report.style import GREY, RC
from stainshift.report.training_figures import draw_training_curves
from stainshift.study.files import replacing
from stainshift.study.result_files import FIGURES
from stainshift.study.tidy import write_csv

DRAWERS = (
    draw_mds1,
    draw_galleries,
    draw_real_likelihoods,
    draw_translated_likelihoods,
    draw_generated_tiles,
    draw_training_curves,
)


def write_figures(results: Results) -> list[Path]:
    """Each figure as PNG and PDF, and their captions in `index.csv`."""
    folder, rows = results.folder / FIGURES, []
    with matplotlib.rc_context(RC):
        for drawing in (drawing for draw in DRAWERS for drawing in draw(results)):
            if results.caveat:
                drawing.figure.suptitle(results.caveat, x=0.995, ha="right", fontsize=7, color=GREY)
            for ending in ("png", "pdf"):
                with replacing(folder / f"{drawing.name}.{ending}") as partial:
                    drawing.figure.savefig(partial)
                drawing.figure.set_layout_engine("none")  # The second format reuses the first one's layout.
            rows.append((drawing.name, drawing.section, drawing.caption, drawing.figure.get_figwidth()))
    write_csv(folder / "index.csv", pd.DataFrame(rows, columns=["name", "section", "caption", "width_in"]))
    return sorted(folder.iterdir())
